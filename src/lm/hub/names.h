#pragma once

#include <algorithm>
#include <string_view>

namespace nybble::hub {

constexpr bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
         c == '_' || c == '.';
}

/// Whether `text` is safe as one part of a path and of an address. Owners, models, commits and
/// entity tags all become both.
constexpr bool is_plain_name(std::string_view text) {
  constexpr std::size_t kMaxLength = 96;
  return !text.empty() && text.size() <= kMaxLength && text.front() != '.' &&
         std::ranges::all_of(text, is_name_character);
}

/// Whether `text` is "owner/model", and does not look more like the path of a weights file.
constexpr bool is_model_name(std::string_view text) {
  const std::size_t slash = text.find('/');
  return slash != std::string_view::npos && is_plain_name(text.substr(0, slash)) &&
         is_plain_name(text.substr(slash + 1)) && text.find("--") == std::string_view::npos &&
         !text.ends_with(".gguf") && !text.ends_with(".safetensors");
}

}  // namespace nybble::hub
