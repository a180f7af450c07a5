#include "text/jinja/lexer.h"

#include <algorithm>
#include <utility>

#include "text/jinja/strings.h"
#include "text/unicode.h"

namespace nybble::text::jinja {
namespace {

using Kind = Lexeme::Kind;

constexpr std::size_t kNowhere = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_one_of(char c, std::string_view set) { return set.find(c) != kNowhere; }

bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c);
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : rest_(source) {}

  std::vector<Lexeme> run() {
    while (!rest_.empty()) {
      read_text();
      if (!rest_.empty()) read_tag();
    }
    add(Kind::kEnd, "");
    return std::move(lexemes_);
  }

 private:
  template <class... Parts>
  [[noreturn]] void reject(const Parts&... parts) const {
    fail("line ", line_, ": ", parts...);
  }

  void add(Kind kind, std::string_view text) {
    lexemes_.push_back({kind, std::string(text), line_});
  }

  char peek(std::size_t offset = 0) const { return offset < rest_.size() ? rest_[offset] : '\0'; }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    if (!taken.empty()) at_line_start_ = taken.back() == '\n';
    return taken;
  }

  bool accept(std::string_view text) {
    return rest_.starts_with(text) && !take(text.size()).empty();
  }

  void skip_space() { take(rest_.size() - strip(rest_, Side::kLeft).size()); }

  // Reads up to the next tag, and drops the white space that the tag claims.
  void read_text() {
    std::size_t end = rest_.find('{');
    while (end != kNowhere && !is_one_of(peek(end + 1), "{%#")) end = rest_.find('{', end + 1);
    const bool starts_line = at_line_start_;
    std::string_view text = take(end);

    if (peek(2) == '-') {
      text = strip(text, Side::kRight);
    } else if (is_one_of(peek(1), "%#") && peek(2) != '+') {
      const std::size_t line = text.rfind('\n') + 1;  // 0 if there is no newline.
      const bool is_indentation = strip(text.substr(line), Side::kLeft).empty();
      if (is_indentation && (line > 0 || starts_line)) text = text.substr(0, line);
    }
    if (!text.empty()) add(Kind::kText, text);
  }

  void read_tag() {
    const std::string_view opening = take(2);
    if (is_one_of(peek(), "-+")) take(1);
    if (opening == "{#") {
      skip_comment();
      return;
    }
    add(Kind::kSymbol, opening);
    const std::string_view closing = opening == "{{" ? "}}" : "%}";
    // Inside a dict, as in {{ {'a': {}} }}, braces do not close the tag.
    for (skip_space(); open_braces_ > 0 || !accept_closing(closing); skip_space()) {
      if (rest_.empty()) reject("'", opening, "' is never closed");
      read_lexeme();
    }
    add(Kind::kSymbol, closing);
  }

  void skip_comment() {
    const std::size_t end = rest_.find("#}");
    if (end == kNowhere) reject("'{#' is never closed");
    take(end > 0 && is_one_of(rest_[end - 1], "-+") ? end - 1 : end);
    accept_closing("#}");
  }

  // Takes the end of a tag, if it is next, with the white space that it claims.
  bool accept_closing(std::string_view closing) {
    const bool is_block = closing != "}}";
    const char sign = peek();
    const std::size_t sign_size = sign == '-' || (sign == '+' && is_block) ? 1 : 0;
    if (!rest_.substr(sign_size).starts_with(closing)) return false;
    take(sign_size + closing.size());
    if (sign == '-') skip_space();
    if (sign_size == 0 && is_block) accept("\n");
    return true;
  }

  void read_lexeme() {
    if (is_digit(peek())) {
      read_number();
    } else if (is_name_character(peek())) {
      read_name();
    } else if (is_one_of(peek(), "'\"")) {
      read_string();
    } else {
      read_symbol();
    }
  }

  void read_name() {
    constexpr std::ptrdiff_t kMaxBytes = 256;  // So that looking one up is a step.
    const auto size = std::ranges::find_if_not(rest_, is_name_character) - rest_.begin();
    if (size > kMaxBytes) reject("a name has ", size, " bytes; the limit is ", kMaxBytes);
    add(Kind::kName, take(size));
  }

  void read_symbol() {
    for (const std::string_view pair : {"//", "**", "==", "!=", "<=", ">="}) {
      if (!accept(pair)) continue;
      add(Kind::kSymbol, pair);
      return;
    }
    if (!is_one_of(peek(), "+-*/%~<>=.,:|()[]{}")) {
      reject("unexpected character '", first_character(rest_), "'");
    }
    if (peek() == '{') ++open_braces_;
    if (peek() == '}' && --open_braces_ < 0) reject("unexpected '}'");
    add(Kind::kSymbol, take(1));
  }

  void read_number() {
    const auto after_digits = [this](std::size_t end) {
      while (is_digit(peek(end)) || (peek(end) == '_' && is_digit(peek(end + 1)))) ++end;
      return end;
    };
    std::size_t end = after_digits(0);
    // In `rows.0.1`, the numbers are two indices.
    if (lexemes_.back().kind != Kind::kSymbol || lexemes_.back().text != ".") {
      if (peek(end) == '.' && is_digit(peek(end + 1))) end = after_digits(end + 1);
      const std::size_t exponent = end + (is_one_of(peek(end + 1), "+-") ? 2 : 1);
      if (is_one_of(peek(end), "eE") && is_digit(peek(exponent))) end = after_digits(exponent);
    }
    add(Kind::kNumber, replace(take(end), "_", "", -1));
  }

  void read_string() {
    const std::string_view quote = take(1);
    std::string text;
    while (!accept(quote)) {
      if (rest_.empty()) reject("a string is never closed");
      text += accept("\\") ? read_escape() : std::string(take(1));
    }
    add(Kind::kString, text);
  }

  std::string read_escape() {
    constexpr std::string_view kLetters = "abtnvfr\\'\"";
    constexpr std::string_view kMeanings = "\a\b\t\n\v\f\r\\'\"";
    if (is_one_of(peek(), kLetters)) return {kMeanings[kLetters.find(take(1))]};
    if (accept("\n")) return "";
    if (accept("x")) return read_code_point(2, 16);
    if (accept("u")) return read_code_point(4, 16);
    if (accept("U")) return read_code_point(8, 16);
    if (peek() == 'N') reject("unsupported escape '\\N'");
    std::size_t digits = 0;
    while (digits < 3 && is_one_of(peek(digits), "01234567")) ++digits;
    return digits > 0 ? read_code_point(digits, 8) : "\\";
  }

  std::string read_code_point(std::size_t digits, int base) {
    const std::string_view text = take(digits);
    const std::int64_t code = parse_integer(text, base).value_or(-1);
    if (code < 0 || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) {
      reject("an escape in a string does not name a character");
    }
    return to_utf8(code);
  }

  std::string_view rest_;
  std::vector<Lexeme> lexemes_;
  int line_ = 1;
  int open_braces_ = 0;
  bool at_line_start_ = true;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source) {
  constexpr std::size_t kMaxBytes = 1 << 20;
  if (source.size() > kMaxBytes) fail("has ", source.size(), " bytes; the limit is ", kMaxBytes);
  if (!is_utf8(source)) fail("not UTF-8 at byte ", valid_utf8_length(source));
  // Jinja reads every kind of line ending as \n, and drops the last one.
  std::string text = replace(replace(source, "\r\n", "\n", -1), "\r", "\n", -1);
  if (text.ends_with('\n')) text.pop_back();
  return Lexer(text).run();
}

}  // namespace nybble::text::jinja
