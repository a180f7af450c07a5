#include "lm/stop_strings.h"

#include <algorithm>
#include <utility>

#include "nybble/error.h"
#include "text/unicode.h"

namespace nybble {

StopStrings::StopStrings(std::vector<std::string> strings) : strings_(std::move(strings)) {
  for (const std::string& stop : strings_) {
    if (stop.empty()) throw ValueError("generate: a stop string is empty; expected some text");
    if (!text::is_utf8(stop)) throw ValueError("generate: a stop string is not UTF-8");
  }
}

std::string StopStrings::push(std::string_view piece) {
  held_ += piece;
  std::size_t safe = std::string::npos;
  for (const std::string& stop : strings_) safe = std::min(safe, held_.find(stop));
  found_ = safe != std::string::npos;
  if (found_) return std::exchange(held_, {}).substr(0, safe);

  const auto begins_with_rest = [&](std::string_view stop) {
    return stop.starts_with(std::string_view(held_).substr(safe));
  };
  safe = 0;
  while (safe < held_.size() && std::ranges::none_of(strings_, begins_with_rest)) ++safe;
  return std::exchange(held_, held_.substr(safe)).substr(0, safe);
}

std::string StopStrings::finish() { return std::exchange(held_, {}); }

}  // namespace nybble
