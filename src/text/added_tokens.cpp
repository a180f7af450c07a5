#include "text/added_tokens.h"

#include <algorithm>
#include <utility>

#include "text/bpe.h"
#include "text/unicode.h"

namespace nybble::text {
namespace {

bool touches_word(std::string_view before, std::string_view after) {
  return (!before.empty() && is_word_character(last_character(before))) ||
         (!after.empty() && is_word_character(first_character(after)));
}

}  // namespace

void AddedTokens::add(AddedToken token) {
  check_token_length(token.id, token.content);
  places_.emplace(token.content, tokens_.size());
  tokens_.push_back(std::move(token));
}

AddedToken* AddedTokens::find(const std::string& content) {
  const auto place = places_.find(content);
  return place == places_.end() ? nullptr : &tokens_[place->second];
}

void AddedTokenMatcher::add(AddedToken token) {
  if (token.content.empty()) return;
  const std::string content = token.content;
  by_first_byte_[static_cast<unsigned char>(content.front())].emplace(content, std::move(token));
}

const AddedToken* AddedTokenMatcher::longest_prefix_of(std::string_view text) const {
  const auto& tokens = by_first_byte_[static_cast<unsigned char>(text.front())];
  // Any prefix of the text is also one of the last token that does not sort after it.
  for (auto last = tokens.upper_bound(text); last != tokens.begin();
       last = tokens.upper_bound(text)) {
    const auto& [content, token] = *--last;
    if (text.starts_with(content)) return &token;
    text = text.substr(0, std::ranges::mismatch(text, content).in1 - text.begin());
  }
  return nullptr;
}

bool AddedTokenMatcher::occurs_in(std::string_view text) const {
  while (!text.empty() && longest_prefix_of(text) == nullptr) text.remove_prefix(1);
  return !text.empty();
}

void AddedTokenMatcher::split(std::string_view text, bool parse_special, std::vector<Token>& ids,
                              const OnPiece& on_text) const {
  std::size_t done = 0;
  for (std::size_t position = 0; position < text.size();) {
    const std::size_t begin = position;
    const AddedToken* token = longest_prefix_of(text.substr(begin));
    position += token == nullptr ? 1 : token->content.size();
    if (token == nullptr || (token->special && !parse_special)) continue;

    const std::string_view after = text.substr(position);
    if (token->single_word && touches_word(text.substr(0, begin), after)) continue;

    // A token may begin inside the white space that the previous one swallowed.
    if (token->lstrip && position <= done) continue;
    std::string_view before = begin > done ? text.substr(done, begin - done) : "";
    if (token->lstrip) before = strip_right(before, is_space);
    if (!before.empty()) on_text(before);
    ids.push_back(token->id);
    if (!token->rstrip) {
      done = position;
    } else if (position > done) {
      done = text.size() - strip_left(after, is_space).size();
    }
  }
  if (done < text.size()) on_text(text.substr(done));
}

}  // namespace nybble::text
