#include "text/bpe.h"

#include <algorithm>
#include <queue>
#include <utility>

#include "core/message.h"
#include "nybble/error.h"
#include "text/unicode.h"

namespace nybble::text {
namespace {

std::uint64_t pair_key(Token left, Token right) {
  return static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint32_t>(right);
}

// Marks a position whose token was merged into its left neighbour. No merge mentions it.
constexpr Token kMergedAway = -1;

constexpr Token kMaxTokenCount = 1 << 22;

}  // namespace

Token checked_token(std::int64_t id) {
  if (id < 0 || id >= kMaxTokenCount) {
    throw FormatError(message("got token id ", id, "; expected 0 to ", kMaxTokenCount - 1));
  }
  return static_cast<Token>(id);
}

void check_token_count(std::size_t count) {
  if (std::cmp_greater(count, kMaxTokenCount)) {
    throw FormatError(message("has ", count, " tokens; the limit is ", kMaxTokenCount));
  }
}

void check_token_length(Token id, std::string_view spelling) {
  constexpr std::size_t kMaxBytes = 2048;
  if (spelling.size() > kMaxBytes) {
    throw FormatError(
        message("token ", id, " has ", spelling.size(), " bytes; the limit is ", kMaxBytes));
  }
}

Bpe::Bpe(Vocabulary vocabulary, const BpeOptions& options)
    : vocabulary_(std::move(vocabulary)), options_(options) {
  merges_.reserve(vocabulary_.size());
}

void Bpe::add_merge(std::string_view left, std::string_view right) {
  const auto id_of = [&](std::string_view spelling) {
    if (const std::optional<Token> id = find(spelling)) return *id;
    throw FormatError(message("the merge '", left, " ", right, "' needs '", spelling,
                              "', which is not in the vocabulary"));
  };
  const Rule rule{
      id_of(left), id_of(right), {next_rank_++, id_of(std::string(left).append(right))}};
  add_merge(rule.left, rule.right, rule.merge);
}

void Bpe::add_merge(Token left, Token right, Merge merge) {
  merges_[pair_key(left, right)] = merge;
}

void Bpe::add_merge(std::string_view pair) {
  if (std::ranges::count(pair, ' ') != 1) {
    throw FormatError(message("got the merge '", pair, "'; expected two tokens and one space"));
  }
  const std::size_t space = pair.find(' ');
  add_merge(pair.substr(0, space), pair.substr(space + 1));
}

std::vector<Bpe::Rule> Bpe::rules() const {
  std::vector<Rule> all;
  all.reserve(merges_.size());
  for (const auto& [key, merge] : merges_) {
    all.push_back({static_cast<Token>(key >> 32), static_cast<Token>(key), merge});
  }
  std::ranges::sort(all, {}, [](const Rule& rule) { return rule.merge.rank; });
  return all;
}

std::optional<Token> Bpe::find(std::string_view spelling) const {
  const auto entry = vocabulary_.find(spelling);
  return entry == vocabulary_.end() ? std::nullopt : std::optional(entry->second);
}

const Bpe::Merge* Bpe::find_merge(Token left, Token right) const {
  const auto entry = merges_.find(pair_key(left, right));
  return entry == merges_.end() ? nullptr : &entry->second;
}

bool Bpe::append_bytes(std::string_view character, std::vector<Token>& tokens) const {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  const std::size_t size = tokens.size();
  for (const unsigned char byte : character) {
    const auto id = find(std::string{'<', '0', 'x', kHex[byte / 16], kHex[byte % 16], '>'});
    if (!id) {
      tokens.resize(size);
      return false;
    }
    tokens.push_back(*id);
  }
  return true;
}

std::vector<Token> Bpe::characters_of(std::string_view word) const {
  std::vector<Token> tokens;
  tokens.reserve(word.size());
  bool after_unknown = false;
  for_each_character(word, [&](std::string_view character) {
    const std::optional<Token> id = find(character);
    if (id) tokens.push_back(*id);
    const bool is_known = id || (options_.byte_fallback && append_bytes(character, tokens));
    if (!is_known && options_.unknown && !(options_.fuse_unknown && after_unknown)) {
      tokens.push_back(*options_.unknown);
    }
    after_unknown = !is_known;
  });
  return tokens;
}

void Bpe::encode(std::string_view word, std::vector<Token>& ids) const {
  if (const auto whole = options_.ignore_merges ? find(word) : std::nullopt) {
    ids.push_back(*whole);
    return;
  }

  // The tokens form a linked list, so a merge moves nothing.
  std::vector<Token> tokens = characters_of(word);
  const std::ptrdiff_t count = std::ssize(tokens);
  struct Links {
    std::ptrdiff_t previous, next;
  };
  std::vector<Links> links(count);
  for (std::ptrdiff_t i = 0; i < count; ++i) links[i] = {i - 1, i + 1};

  const auto merge_at = [&](std::ptrdiff_t left) -> const Merge* {
    if (left < 0 || links[left].next == count) return nullptr;
    return find_merge(tokens[left], tokens[links[left].next]);
  };

  // Lowest rank first, then leftmost.
  using Candidate = std::pair<std::int32_t, std::ptrdiff_t>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto propose = [&](std::ptrdiff_t left) {
    if (const Merge* merge = merge_at(left)) candidates.emplace(merge->rank, left);
  };
  for (std::ptrdiff_t i = 0; i < count; ++i) propose(i);

  while (!candidates.empty()) {
    const auto [rank, left] = candidates.top();
    candidates.pop();
    const Merge* merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;  // One of the pair has merged since.

    const std::ptrdiff_t right = links[left].next;
    tokens[left] = merge->result;
    tokens[right] = kMergedAway;
    links[left].next = links[right].next;
    if (links[left].next < count) links[links[left].next].previous = left;
    propose(links[left].previous);
    propose(left);
  }
  for (std::ptrdiff_t i = 0; i < count; i = links[i].next) ids.push_back(tokens[i]);
}

}  // namespace nybble::text
