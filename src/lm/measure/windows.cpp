#include "lm/measure/windows.h"

#include <algorithm>
#include <limits>

#include "core/message.h"
#include "nybble/error.h"
#include "text/unicode.h"

namespace nybble {
namespace {

// Two tokens of context, and two to score, which gives a standard error.
constexpr Index kLeastWindow = 6;
// A text with no place to cut within this many bytes is cut anywhere.
constexpr std::size_t kLongestPiece = 1 << 20;

// The last place in `text` that no token spans: before a lone space, or after a lone line end.
std::optional<std::size_t> last_cut(std::string_view text) {
  for (std::size_t at = text.size(); at > 0;) {
    at = text.find_last_of(" \n", at - 1);
    if (at == std::string_view::npos || at == 0) break;
    if (at + 1 == text.size() || text::is_space(text::last_character(text.substr(0, at))) ||
        !text::is_word_character(text::first_character(text.substr(at + 1)))) {
      continue;
    }
    return text[at] == ' ' ? at : at + 1;
  }
  return std::nullopt;
}

std::optional<Token> first_token_of(const Tokenizer& tokenizer) {
  const std::vector<Token> plain = tokenizer.encode("a");
  const std::vector<Token> framed = tokenizer.encode("a", {.add_special = true});
  if (framed.empty() || (!plain.empty() && plain[0] == framed[0])) return std::nullopt;
  return framed[0];
}

TextReader open(const TextSource& text) {
  const auto* path = std::get_if<std::filesystem::path>(&text.content());
  return path != nullptr ? TextReader(*path)
                         : TextReader::of_bytes(std::get<std::string>(text.content()), "the text");
}

}  // namespace

Index window_size(std::optional<Index> asked, Index context) {
  constexpr Index kDefault = 512;
  const Index size = asked.value_or(std::min(kDefault, context));
  if (size < kLeastWindow || size > context) {
    throw ValueError(message("context is ", size, "; expected ", kLeastWindow, " to ", context,
                             ", which is this model's"));
  }
  return size;
}

TextWindows::TextWindows(const TextSource& text, Tokenizer tokenizer, Index size,
                         std::optional<Index> max_tokens)
    : reader_(open(text)),
      tokenizer_(std::move(tokenizer)),
      size_(std::min(size, max_tokens.value_or(size))),
      max_tokens_(max_tokens.value_or(std::numeric_limits<Index>::max())),
      first_token_(first_token_of(tokenizer_)) {
  if (max_tokens_ < kLeastWindow) {
    throw ValueError(
        message("max_tokens is ", max_tokens_, "; expected ", kLeastWindow, " or more"));
  }
  if (first_token_) tokens_.push_back(*first_token_);
}

bool TextWindows::tokenize_more() {
  const std::string more = reader_.read();
  text_ += more;
  const std::optional<std::size_t> cut = more.empty() ? std::nullopt : last_cut(text_);
  if (!cut && !more.empty() && text_.size() < kLongestPiece) return true;

  // A tokenizer may treat the start of a text differently, so the piece follows its anchor.
  const std::string piece = anchor_ + text_.substr(0, cut.value_or(text_.size()));
  const EncodeOptions as_text{.parse_special = false};
  const std::vector<Token> ids = tokenizer_.encode(piece, as_text);
  const std::size_t anchored = std::min(ids.size(), tokenizer_.encode(anchor_, as_text).size());
  tokens_.insert(tokens_.end(), ids.begin() + static_cast<std::ptrdiff_t>(anchored), ids.end());
  anchor_ = cut ? text::last_character(piece) : "";
  text_.erase(0, cut.value_or(text_.size()));
  return !more.empty();
}

std::optional<Window> TextWindows::next() {
  if (max_tokens_ - given_ < size_) return std::nullopt;
  for (bool has_more = true; has_more && std::ssize(tokens_) < size_;) has_more = tokenize_more();
  const Index count = std::min<Index>(size_, std::ssize(tokens_));
  if (given_ > 0 && count < size_) return std::nullopt;
  if (count < kLeastWindow) {
    throw ValueError(
        message(reader_.name(), ": has ", count, " tokens; expected ", kLeastWindow, " or more"));
  }
  Window window(tokens_.begin(), tokens_.begin() + count);
  tokens_.erase(tokens_.begin(), tokens_.begin() + count);
  given_ += count;
  if (first_token_) window[0] = *first_token_;
  return window;
}

std::vector<Window> TextWindows::all() {
  std::vector<Window> windows;
  while (std::optional<Window> window = next()) windows.push_back(std::move(*window));
  return windows;
}

Window TextWindows::rest() const {
  Window window(tokens_.begin(), tokens_.end());
  if (first_token_ && !window.empty()) window[0] = *first_token_;
  return window;
}

Index TextWindows::expected() const {
  const double share = reader_.share_read();
  const bool is_limited = max_tokens_ < std::numeric_limits<Index>::max();
  if (share == 0 && !is_limited) return 0;
  const auto tokenized = static_cast<double>(given_ + std::ssize(tokens_));
  const Index all = share == 0 ? max_tokens_ : static_cast<Index>(tokenized / share);
  return std::max(given_, std::min(all, max_tokens_) / size_ * size_);
}

}  // namespace nybble
