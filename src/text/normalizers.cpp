#include "text/normalizers.h"

#include "core/message.h"
#include "nybble/error.h"

namespace nybble::text {

void check_growth(std::size_t before, std::size_t after) {
  // NFKC makes one ligature 11 times as long, and spelling it in bytes doubles that.
  constexpr std::size_t kMaxFactor = 32;
  if (after > kMaxFactor * (before + 1)) {
    throw FormatError(message("its steps make ", after, " bytes of ", before, "; the limit is ",
                              kMaxFactor, " times as many"));
  }
}

Normalizer to_normal_form(NormalForm form) {
  constexpr const char* kNames[] = {"NFC", "NFD", "NFKC", "NFKD"};
  return {kNames[static_cast<std::size_t>(form)],
          [form](std::string_view text) { return normalize(text, form); }};
}

Normalizer prepend(const std::string& prefix) {
  return {message("Prepend(", prefix, ")"), [prefix](std::string_view text) {
            return text.empty() ? std::string() : prefix + std::string(text);
          }};
}

Normalizer replace_matches(const Regex& pattern, const std::string& replacement) {
  return {message("Replace(", pattern.source(), ", ", replacement, ")"),
          [=](std::string_view text) {
            std::string result;
            std::size_t done = 0;
            pattern.for_each_match(text, [&](std::size_t begin, std::size_t end) {
              check_growth(text.size(), result.size() + replacement.size());
              result.append(text.substr(done, begin - done)).append(replacement);
              done = end;
            });
            return result.append(text.substr(done));
          }};
}

Normalizer strip_spaces(bool left, bool right) {
  return {message("Strip(", left, ", ", right, ")"), [=](std::string_view text) {
            if (left) text = strip_left(text, is_space);
            return std::string(right ? strip_right(text, is_space) : text);
          }};
}

}  // namespace nybble::text
