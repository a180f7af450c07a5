#pragma once

#include <algorithm>
#include <optional>
#include <string>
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

/// Whether `text` is the path of a GGUF file that stays inside a snapshot.
bool is_gguf_path(std::string_view text);

/// "owner/model", "owner/model/file.gguf" or "owner/model:TAG".
struct HubName {
  std::string model;
  std::string file{};
  std::string tag{};
};

/// Nothing if `text` is none of those, or looks more like the path of a weights file.
std::optional<HubName> parse_hub_name(std::string_view text);

}  // namespace nybble::hub
