#include "text/tokenizer_export.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/ascii.h"
#include "text/families.h"
#include "text/gguf_keys.h"
#include "text/json_fields.h"
#include "text/sentencepiece.h"

namespace nybble::text {
namespace {

// The score of a piece that no merge makes.
constexpr float kLowestScore = -1e9F;

class GgufExporter {
 public:
  GgufExporter(TokenizerParts parts, std::int64_t size) : parts_(std::move(parts)), size_(size) {}

  GgufMetadata write() {
    list_tokens();
    if (parts_.model.options().byte_fallback) {
      write_sentencepiece();
    } else {
      write_byte_level();
    }
    put("tokens", tokens_);
    put("token_type", types_);
    write_roles();
    write_end_tokens();
    if (!parts_.chat.source.empty()) {
      metadata_.emplace_back("tokenizer.chat_template", parts_.chat.source);
    }
    return std::move(metadata_);
  }

 private:
  void put(std::string_view name, GgufValue value) {
    metadata_.emplace_back(gguf_key(name), std::move(value));
  }

  void set_token(Token id, const std::string& spelling, TokenType type) {
    tokens_[id] = spelling;
    types_[id] = static_cast<std::int32_t>(type);
  }

  void require_row(Token id) const {
    if (id < size_) return;
    throw FormatError(
        message("the vocabulary has the id ", id, ", but the model has only ", size_, " tokens"));
  }

  void list_tokens() {
    const Token last = checked_token(size_ - 1);
    tokens_.resize(size_);
    types_.resize(size_);
    for (Token id = 0; id <= last; ++id) {
      set_token(id, message("[PAD", id, "]"), TokenType::kUnused);
    }

    const BpeOptions& options = parts_.model.options();
    for (const auto& [spelling, id] : parts_.model.vocabulary()) {
      require_row(id);
      const bool is_byte = options.byte_fallback && fallback_byte(spelling);
      set_token(id, spelling, is_byte ? TokenType::kByte : TokenType::kNormal);
    }
    for (const AddedToken& token : parts_.added_tokens) {
      if (token.id > last) continue;
      set_token(token.id, token.content,
                token.special ? TokenType::kControl : TokenType::kUserDefined);
    }
    if (options.byte_fallback && options.unknown) {
      require_row(*options.unknown);
      types_[*options.unknown] = static_cast<std::int32_t>(TokenType::kUnknown);
    }
  }

  bool encodes_as(const Steps& steps) const {
    return steps.normalizers == parts_.steps.normalizers &&
           steps.pre_tokenizers == parts_.steps.pre_tokenizers;
  }

  [[noreturn]] void reject_steps() const {
    const auto description = [](const auto& step) { return step.description; };
    throw FormatError(
        message("GGUF has no name for a tokenizer with the normalizers [",
                join_names(parts_.steps.normalizers, description), "], the pre-tokenizers [",
                join_names(parts_.steps.pre_tokenizers, description), "] and ignore_merges ",
                parts_.model.options().ignore_merges ? "on" : "off", "; name a folder instead"));
  }

  Family family() const {
    for (Family candidate : families()) {
      candidate.normalizes = !parts_.steps.normalizers.empty();
      if (candidate.ignore_merges != parts_.model.options().ignore_merges) continue;
      if (encodes_as(candidate.steps())) return candidate;
    }
    reject_steps();
  }

  void write_byte_level() {
    const Family found = family();
    put("model", std::string("gpt2"));
    put("pre", std::string(found.name));
    if (found.normalizes || find_family(found.name).normalizes) {
      put("normalizer.nfc", found.normalizes);
    }
    const std::vector<Bpe::Rule> rules = parts_.model.rules();
    std::vector<std::string> merges;
    merges.reserve(rules.size());
    for (const Bpe::Rule& rule : rules) {
      merges.push_back(tokens_[rule.left] + " " + tokens_[rule.right]);
    }
    put("merges", merges);
  }

  SpacePrefix space_prefix() const {
    using enum PrependScheme;
    constexpr SpacePrefix kPrefixes[] = {
        {kAlways}, {kNever}, {kAlways, true}, {kFirst, true}, {kNever, true}};
    for (const SpacePrefix& prefix : kPrefixes) {
      if (!parts_.model.options().ignore_merges && encodes_as(sentencepiece_steps(prefix))) {
        return prefix;
      }
    }
    reject_steps();
  }

  void write_sentencepiece() {
    const SpacePrefix prefix = space_prefix();
    if (std::ranges::count(types_, static_cast<std::int32_t>(TokenType::kByte)) < 256) {
      throw FormatError(
          "GGUF needs a token for every byte, <0x00> to <0xFF>; name a folder instead");
    }
    put("model", std::string("llama"));
    put("pre", std::string("default"));
    put("add_space_prefix", prefix.scheme != PrependScheme::kNever);
    if (prefix.is_metaspace) {
      put("metaspace.prepend_scheme",
          std::string(kPrependSchemes[static_cast<std::size_t>(prefix.scheme)]));
    }
    // A piece scores as the earliest merge that makes it.
    std::vector<float> scores(size_, kLowestScore);
    for (const Bpe::Rule& rule : parts_.model.rules()) {
      float& score = scores[rule.merge.result];
      score = std::max(score, static_cast<float>(-rule.merge.rank));
    }
    put("scores", scores);
  }

  // GGUF can put only the token that has `role` at that end of a text.
  void write_affix(const std::string& role, const std::vector<Token>& ids) {
    if (!ids.empty() && (ids.size() > 1 || ids[0] >= size_ ||
                         parts_.roles.emplace(role, ids[0]).first->second != ids[0])) {
      throw FormatError(message("the tokenizer adds something other than its ", role,
                                " to a text, which GGUF cannot say; name a folder instead"));
    }
    put("add_" + role, !ids.empty());
  }

  void write_roles() {
    write_affix("bos_token", parts_.prefix);
    write_affix("eos_token", parts_.suffix);
    for (const auto& [role, key] : kGgufRoles) {
      const auto id = parts_.roles.find(role);
      if (id != parts_.roles.end() && id->second < size_) {
        put(key, static_cast<std::uint32_t>(id->second));
      }
    }
  }

  // Those that a reader would not know otherwise.
  void write_end_tokens() {
    std::set<Token> ids(parts_.end_tokens.begin(), parts_.end_tokens.end());
    if (parts_.roles.contains("eos_token")) ids.erase(parts_.roles["eos_token"]);
    std::erase_if(ids, [&](Token id) {
      return id >= size_ || (types_[id] == static_cast<std::int32_t>(TokenType::kControl) &&
                             std::ranges::count(kGgufEndSpellings, tokens_[id]) > 0);
    });
    if (ids.size() > std::size(kGgufOtherEndKeys)) {
      throw FormatError(message("got ", ids.size(),
                                " end tokens besides eos_token, and GGUF holds ",
                                std::size(kGgufOtherEndKeys), "; name a folder instead"));
    }
    const char* const* key = std::begin(kGgufOtherEndKeys);
    for (const Token id : ids) put(*key++, static_cast<std::uint32_t>(id));
  }

  TokenizerParts parts_;
  std::int64_t size_;
  std::vector<std::string> tokens_;
  std::vector<std::int32_t> types_;
  GgufMetadata metadata_;
};

}  // namespace

GgufMetadata gguf_tokenizer_metadata(const std::filesystem::path& path,
                                     std::int64_t vocabulary_size) {
  GgufExporter exporter(read_tokenizer(path), vocabulary_size);
  return naming_file(path, [&] { return exporter.write(); });
}

}  // namespace nybble::text
