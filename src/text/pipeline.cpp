#include "text/pipeline.h"

#include <utility>

#include "text/disguise.h"
#include "text/json_fields.h"
#include "text/normalizers.h"
#include "text/unicode.h"

namespace nybble::text {

Pipeline::Pipeline(TokenizerParts parts) : parts_(std::move(parts)) {
  naming_file(parts_.file, [&] { index_tokens(); });
}

void Pipeline::index_tokens() {
  entries_.reserve(parts_.model.vocabulary().size() + parts_.added_tokens.size());
  for (const auto& [spelling, id] : parts_.model.vocabulary()) {
    set_entry(id, {.bytes = parts_.steps.decoder.bytes_of(spelling)});
  }
  for (AddedToken token : parts_.added_tokens) {
    if (token.special) special_tokens_.add(token);
    if (token.normalized) token.content = normalized(token.content);
    if (token.special && token.normalized) {
      special_tokens_.add(token);
      has_normalized_special_ = true;
    }
    // `tokenizers` reads the é of an added "café" as one byte, and so decodes it to U+FFFD.
    const std::string bytes = parts_.steps.decoder.bytes_of(token.content);
    set_entry(token.id,
              {.bytes = is_utf8(bytes) ? bytes : token.content, .special = token.special});
    AddedTokenMatcher& matcher = token.normalized ? normalized_tokens_ : raw_tokens_;
    matcher.add(std::move(token));
  }
}

void Pipeline::set_entry(Token id, Entry entry) {
  if (id >= std::ssize(entries_)) entries_.resize(id + 1);
  entries_[id] = std::move(entry);
}

std::string Pipeline::normalized(std::string_view text) const {
  std::string result(text);
  for (const Normalizer& normalizer : parts_.steps.normalizers) {
    result = normalizer.run(result);
    check_growth(text.size(), result.size());
  }
  return result;
}

std::string Pipeline::disguised(std::string_view text) const {
  std::string hidden = disguise(text, special_tokens_);
  if (!has_normalized_special_) return hidden;
  // A normalizer may make a spelling of other characters, as NFKC does of a full-width bracket.
  return naming_file(parts_.file, [&] {
    return special_tokens_.occurs_in(normalized(hidden))
               ? disguise(normalized(text), special_tokens_)
               : hidden;
  });
}

std::vector<Token> Pipeline::encode(std::string_view text, Specials specials) const {
  Run run{text.size(), std::vector<std::size_t>(parts_.steps.pre_tokenizers.size() + 1), {}};
  const bool parse_special = specials != Specials::kNone;
  const auto encode_raw = [&](std::string_view raw) {
    normalized_tokens_.split(normalized(raw), parse_special, run.ids, [&](std::string_view piece) {
      encode_from_step(0, specials == Specials::kUndisguised ? reveal(piece) : piece, run);
    });
  };
  naming_file(parts_.file, [&] { raw_tokens_.split(text, parse_special, run.ids, encode_raw); });
  return std::move(run.ids);
}

void Pipeline::encode_from_step(std::size_t step, std::string_view piece, Run& run) const {
  if (piece.empty()) return;
  check_growth(run.text_bytes, run.step_bytes[step] += piece.size());
  if (step == parts_.steps.pre_tokenizers.size()) {
    parts_.model.encode(piece, run.ids);
    return;
  }
  parts_.steps.pre_tokenizers[step].run(
      piece, /*is_first=*/run.ids.empty(),
      [&](std::string_view smaller) { encode_from_step(step + 1, smaller, run); });
}

}  // namespace nybble::text
