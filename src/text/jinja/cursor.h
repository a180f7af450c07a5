#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/jinja/lexer.h"
#include "text/jinja/value.h"

namespace nybble::text::jinja {

/// The parser's place in a template.
class Cursor {
 public:
  explicit Cursor(std::vector<Lexeme> lexemes) : lexemes_(std::move(lexemes)) {}

  const Lexeme& peek(std::size_t offset = 0) const {
    return lexemes_[std::min(position_ + offset, lexemes_.size() - 1)];
  }

  const Lexeme& take() { return lexemes_[std::min(position_++, lexemes_.size() - 1)]; }

  bool at(Lexeme::Kind kind) const { return peek().kind == kind; }

  /// Whether a lexeme is the keyword or symbol `word`.
  bool at(std::string_view word, std::size_t offset = 0) const {
    const Lexeme& lexeme = peek(offset);
    return (lexeme.kind == Lexeme::Kind::kName || lexeme.kind == Lexeme::Kind::kSymbol) &&
           lexeme.text == word;
  }

  bool at_any(std::initializer_list<std::string_view> words) const {
    return std::ranges::any_of(words, [this](std::string_view word) { return at(word); });
  }

  bool accept(std::string_view word) {
    const bool found = at(word);
    if (found) take();
    return found;
  }

  void expect(std::string_view word) {
    if (!accept(word)) reject_expecting(message("'", word, "'"));
  }

  const std::string& expect_name() {
    if (!at(Lexeme::Kind::kName)) reject_expecting("a name");
    return take().text;
  }

  [[noreturn]] void reject_expecting(std::string_view expected) const {
    fail("expected ", expected, ", got ",
         at(Lexeme::Kind::kEnd) ? "the end of the template" : message("'", peek().text, "'"));
  }

  /// Runs `parse` one level further in. Bounding the levels bounds the parser's stack.
  template <class Parse>
  auto nested(Parse parse) {
    constexpr int kMaxDepth = 40;  // A bracket takes 9 KiB, and a thread on macOS has 512.
    if (++depth_ > kMaxDepth) fail("the template is nested more than ", kMaxDepth, " deep");
    auto result = parse();
    --depth_;
    return result;
  }

 private:
  std::vector<Lexeme> lexemes_;
  std::size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace nybble::text::jinja
