#include "lm/hub/names.h"

#include "io/file_type.h"

namespace nybble::hub {

bool is_gguf_path(std::string_view text) {
  const std::filesystem::path path(text);
  const auto is_control = [](unsigned char c) { return c < ' '; };
  const auto is_hidden = [](const auto& part) { return part.native().starts_with('.'); };
  return file_type_of(path) == FileType::kGguf && path.is_relative() &&
         std::ranges::none_of(text, is_control) && std::ranges::none_of(path, is_hidden);
}

std::optional<HubName> parse_hub_name(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const std::string_view model = text.substr(0, text.find_first_of("/:", slash + 1));
  const std::optional<FileType> type = file_type_of(model);
  // Some models' names do end in ".GGUF".
  const bool is_file = model == text && (type == FileType::kSafetensors || text.ends_with(".gguf"));
  if (!is_plain_name(model.substr(0, slash)) || !is_plain_name(model.substr(slash + 1)) ||
      model.find("--") != std::string_view::npos || is_file) {
    return std::nullopt;
  }
  HubName name{std::string(model)};
  if (model == text) return name;
  const std::string_view rest = text.substr(model.size() + 1);
  if (text[model.size()] == ':' && is_plain_name(rest)) {
    name.tag = rest;
  } else if (text[model.size()] == '/' && is_gguf_path(rest)) {
    name.file = rest;
  } else {
    return std::nullopt;
  }
  return name;
}

}  // namespace nybble::hub
