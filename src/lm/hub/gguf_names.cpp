#include "lm/hub/gguf_names.h"

#include <algorithm>

#include "core/ascii.h"
#include "io/file_error.h"
#include "io/gguf_split.h"
#include "lm/hub/names.h"

namespace nybble::hub {

std::vector<std::string> gguf_models(const std::vector<std::string>& files) {
  std::vector<std::string> models;
  for (const std::string& file : files) {
    if (is_gguf_path(file) && !has_tag(file, "mmproj") && gguf_parts(file).front() == file) {
      models.push_back(file);
    }
  }
  return models;
}

bool has_tag(std::string_view file, std::string_view tag) {
  const std::string name = "-" + to_lower(file.substr(file.rfind('/') + 1));
  for (const char before : {'-', '.', '_'}) {
    for (const char after : {'-', '.'}) {
      if (name.find(before + to_lower(tag) + after) != std::string::npos) return true;
    }
  }
  return false;
}

std::string how_to_choose(std::string_view model, const std::vector<std::string>& choices) {
  std::string text = message(join_names(choices, printable), ". Choose one by its name, as in ",
                             model, "/", printable(choices.front()));
  for (const std::string_view tag : {"Q4_K_M", "Q8_0"}) {
    const auto is_tagged = [&](const std::string& file) { return has_tag(file, tag); };
    if (std::ranges::count_if(choices, is_tagged) == 1) {
      return message(text, ", or by its type, as in ", model, ":", tag);
    }
  }
  return text;
}

}  // namespace nybble::hub
