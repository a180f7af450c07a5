#include "text/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <new>
#include <string>

#include "core/message.h"
#include "io/file_error.h"
#include "nybble/error.h"
#include "text/unicode.h"

namespace nybble::text {
namespace {

constexpr int kMaxMatchSteps = 10'000'000;
constexpr int kMaxMatchMebibytes = 64;

std::string_view checked_pattern(std::string_view pattern) {
  constexpr std::size_t kMaxBytes = 16 << 10;
  if (pattern.size() <= kMaxBytes) return pattern;
  throw FormatError(message("a pattern has ", pattern.size(), " bytes; the limit is ", kMaxBytes));
}

// Rewrites an Oniguruma pattern for PCRE2, and refuses what the two would read differently.
class Translator {
 public:
  explicit Translator(std::string_view pattern) : pattern_(pattern), rest_(pattern) {}

  std::string translate() {
    std::string result;
    while (!rest_.empty()) result += rest_.starts_with('\\') ? escape() : plain();
    return result;
  }

 private:
  std::string take(std::size_t count) {
    std::string taken(rest_.substr(0, count));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  [[noreturn]] void refuse(std::string_view construct) const {
    throw FormatError(
        message("unsupported '", construct, "' in the pattern ", printable(pattern_)));
  }

  std::string plain() {
    if (in_class_) {
      // Nested classes and intersections.
      if (rest_.starts_with('[') || rest_.starts_with("&&")) refuse(take(2));
      in_class_ = !rest_.starts_with(']');
    } else {
      // A repeated interval, which PCRE2 takes as possessive, and an interval with no minimum.
      if (rest_.starts_with("}+") || rest_.starts_with("{,")) refuse(take(2));
      if (rest_.starts_with("(?m") || rest_.starts_with("(?x")) refuse(take(3));
      if (rest_.starts_with("(*")) refuse(take(2));  // PCRE2's verbs can lift its limits.
      in_class_ = rest_.starts_with('[');
    }
    return take(1);
  }

  std::string escape() {
    // PCRE2's own \s includes U+180E, and its \w leaves out marks.
    constexpr std::string_view kSpace = R"(\t-\r\x{85}\p{Z})";
    constexpr std::string_view kWord = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
    constexpr std::string_view kBareWordExtras = "²³¹¼½¾";  // Oniguruma's, outside a class only.
    constexpr std::string_view kDifferent = "bBhHvVQE";

    std::string name = take(2);
    if (name == "\\s") return any_of(kSpace);
    if (name == "\\w") return any_of(message(kWord, in_class_ ? "" : kBareWordExtras));
    if (name == "\\S") return in_class_ ? R"(\P{White_Space})" : message("[^", kSpace, "]");
    if (name == "\\W" && !in_class_) return message("[^", kWord, kBareWordExtras, "]");
    if (name == "\\W" || kDifferent.find(name.back()) != std::string_view::npos) refuse(name);
    if (name == "\\u") return "\\x{" + take(4) + "}";
    if (!rest_.starts_with('{') || (name != "\\p" && name != "\\P" && name != "\\x")) return name;

    const std::string braces = take(rest_.find('}') + 1);
    // Given a bare script name, PCRE2 also matches the punctuation that the script shares.
    const bool is_script = name != "\\x" && braces.size() > std::string_view("{Lu}").size();
    return is_script ? name + "{sc:" + braces.substr(1) : name + braces;
  }

  std::string any_of(std::string_view members) const {
    return in_class_ ? std::string(members) : message("[", members, "]");
  }

  std::string_view pattern_;
  std::string_view rest_;
  bool in_class_ = false;
};

std::string describe(int error) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(error, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

PCRE2_SPTR bytes_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

}  // namespace

Regex::Regex(std::string_view pattern) : source_(checked_pattern(pattern)) {
  compile(Translator(pattern).translate());
}

void Regex::compile(const std::string& pcre2_pattern) {
  const std::string limited = "(*LF)(*LIMIT_MATCH=" + std::to_string(kMaxMatchSteps) +
                              ")(*LIMIT_HEAP=" + std::to_string(kMaxMatchMebibytes << 10) + ")" +
                              pcre2_pattern;
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(pcre2_compile(bytes_of(limited), limited.size(),
                            PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C,
                            &error, &offset, nullptr),
              pcre2_code_free);
  if (!code_) {
    throw FormatError(message("invalid pattern ", printable(source_), ": ", describe(error)));
  }
  // Where there is no JIT this fails, and matching is interpreted.
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

Regex Regex::literal(std::string_view text) {
  Regex regex;
  for_each_character(checked_pattern(text), [&](std::string_view character) {
    regex.source_ += message("\\x{", std::hex, static_cast<unsigned>(code_point(character)), "}");
  });
  regex.compile(regex.source_);
  return regex;
}

void Regex::for_each_match(std::string_view text, const OnMatch& on_match) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!match) throw std::bad_alloc();

  // With the check, each search would validate the rest of the text again.
  std::uint32_t options = PCRE2_NO_UTF_CHECK;
  std::size_t start = 0;
  std::size_t previous_end = std::string_view::npos;
  while (!text.empty() && start <= text.size()) {
    const int status =
        pcre2_match(code_.get(), bytes_of(text), text.size(), start, options, match.get(), nullptr);
    if (status == PCRE2_ERROR_NOMATCH) return;
    if (status == PCRE2_ERROR_JIT_STACKLIMIT) {
      options |= PCRE2_NO_JIT;  // The interpreter backtracks on the heap.
      continue;
    }
    if (status < 0) {
      throw FormatError(message("the pattern ", printable(source_),
                                " fails on this text: ", describe(status), "; a match may take ",
                                kMaxMatchSteps, " steps and ", kMaxMatchMebibytes, " MiB"));
    }

    const PCRE2_SIZE* span = pcre2_get_ovector_pointer(match.get());
    if (span[0] == span[1] && span[1] == previous_end) {
      // An empty match that touches the previous one does not count.
      start += start < text.size() ? first_character(text.substr(start)).size() : 1;
      continue;
    }
    start = previous_end = span[1];
    on_match(span[0], span[1]);
  }
}

}  // namespace nybble::text
