// Reads the tokenizer in a GGUF file's metadata. GGUF holds the vocabulary and merges, but only a
// name for the steps around them.

#include <algorithm>
#include <utility>

#include "core/ascii.h"
#include "io/gguf.h"
#include "text/byte_level.h"
#include "text/json_fields.h"
#include "text/parts.h"
#include "text/split.h"
#include "text/unicode.h"

namespace nybble::text {
namespace {

// The steps that a value of tokenizer.ggml.pre stands for, as in the family's tokenizer.json.
struct Family {
  std::string_view name;
  bool normalizes = false;
  bool splits_digits = false;
  std::string_view words;  // Empty for GPT-2's pattern.
  bool ignore_merges = false;
  bool adds_bos = false;  // Unless the file says otherwise.
};

constexpr std::string_view kLlama3Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen2Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr Family kFamilies[] = {
    {.name = "gpt-2"},
    {.name = "smollm", .splits_digits = true},
    {.name = "llama-bpe", .words = kLlama3Words, .ignore_merges = true, .adds_bos = true},
    {.name = "qwen2", .normalizes = true, .words = kQwen2Words},
};

// Values of tokenizer.ggml.token_type.
enum TokenType : std::uint8_t { kUnknown = 2, kControl = 3, kUserDefined = 4 };

// A GGUF file often declares only one of a model's end tokens, so these count by their text.
constexpr std::string_view kEndTokens[] = {"<|endoftext|>", "<|end_of_text|>", "<|im_end|>",
                                           "<|eot_id|>", "<|eom_id|>"};

class GgufReader {
 public:
  explicit GgufReader(const Json& metadata) : metadata_(metadata) {}

  TokenizerParts read() {
    if (const std::string& model = as_string(require("model")); model != "gpt2") {
      throw FormatError(message("unsupported tokenizer '", model, "'; expected gpt2"));
    }
    const Family& family = find_family();
    read_steps(family);
    read_model(family);
    read_added_tokens();
    read_special_tokens(family);
    if (const Json* source = find_field(metadata_, "tokenizer.chat_template")) {
      parts_.chat.source = as_string(*source);
    }
    return std::move(parts_);
  }

 private:
  const Json* find(std::string_view key) const {
    return find_field(metadata_, message("tokenizer.ggml.", key));
  }

  const Json& require(std::string_view key) const {
    if (const Json* value = find(key)) return *value;
    throw FormatError(message("the key tokenizer.ggml.", key, " is missing"));
  }

  bool flag(std::string_view key, bool fallback) const {
    const Json* value = find(key);
    return value != nullptr ? value->get<bool>() : fallback;
  }

  const Family& find_family() const {
    const std::string& name = as_string(require("pre"));
    const auto* family = std::ranges::find(kFamilies, name, &Family::name);
    if (family != std::end(kFamilies)) return *family;
    throw FormatError(message("unsupported pre-tokenizer '", name, "'; expected one of ",
                              join_names(kFamilies, [](const Family& f) { return f.name; })));
  }

  void read_steps(const Family& family) {
    if (family.normalizes) {
      parts_.normalizers.emplace_back(
          [](std::string_view text) { return normalize(text, NormalForm::kNfc); });
    }
    if (family.splits_digits) parts_.pre_tokenizers.push_back(split_digits(/*individually=*/true));
    if (!family.words.empty()) parts_.pre_tokenizers.push_back(split(Regex(family.words)));
    parts_.pre_tokenizers.push_back(byte_level({.use_regex = family.words.empty()}));
    parts_.decoder = decode_byte_level;
  }

  void read_model(const Family& family) {
    spellings_ = &as_array(require("tokens"));
    Bpe::Vocabulary vocabulary(spellings_->size());
    for (std::int64_t id = 0; id < std::ssize(*spellings_); ++id) {
      if (!is_utf8(spelling(id))) throw FormatError(message("token ", id, " is not UTF-8"));
      vocabulary.emplace(spelling(id), checked_token(id));
    }
    parts_.model = Bpe(std::move(vocabulary), {.ignore_merges = family.ignore_merges});
    for (const Json& merge : as_array(require("merges"))) parts_.model.add_merge(as_string(merge));
  }

  void read_added_tokens() {
    const Json* types = find("token_type");
    if (types == nullptr) return;
    if (as_array(*types).size() != spellings_->size()) {
      throw FormatError(
          message("got ", types->size(), " token types for ", spellings_->size(), " tokens"));
    }
    for (Token id = 0; id < std::ssize(*spellings_); ++id) {
      const auto type = (*types)[id].get<std::int64_t>();
      if (type != kUnknown && type != kControl && type != kUserDefined) continue;
      parts_.added_tokens.push_back(
          {.content = spelling(id), .id = id, .special = type != kUserDefined});
      if (type == kControl && std::ranges::count(kEndTokens, spelling(id)) > 0) {
        parts_.end_tokens.push_back(id);
      }
    }
  }

  void read_special_tokens(const Family& family) {
    constexpr std::pair<const char*, const char*> kRoles[] = {{"bos_token", "bos_token_id"},
                                                              {"eos_token", "eos_token_id"},
                                                              {"unk_token", "unknown_token_id"},
                                                              {"pad_token", "padding_token_id"}};
    for (const auto& [role, key] : kRoles) {
      if (find(key) != nullptr) parts_.chat.special_tokens[role] = spelling(token(key));
    }
    for (const char* key : {"eos_token_id", "eot_token_id", "eom_token_id"}) {
      if (find(key) != nullptr) parts_.end_tokens.push_back(token(key));
    }
    if (flag("add_bos_token", family.adds_bos)) parts_.prefix = {token("bos_token_id")};
    if (flag("add_eos_token", false)) parts_.suffix = {token("eos_token_id")};
  }

  const std::string& spelling(std::int64_t id) const { return as_string((*spellings_)[id]); }

  Token token(std::string_view key) const {
    const Token id = as_token(require(key));
    if (id < std::ssize(*spellings_)) return id;
    throw FormatError(message(key, " is ", id, ", but there are ", spellings_->size(), " tokens"));
  }

  const Json& metadata_;
  const Json::array_t* spellings_ = nullptr;
  TokenizerParts parts_;
};

}  // namespace

TokenizerParts read_gguf_tokenizer(const std::filesystem::path& path) {
  const Json metadata = read_gguf_metadata(path);
  TokenizerParts parts = naming_file(path, [&] { return GgufReader(metadata).read(); });
  parts.chat.origin = path.string();
  return parts;
}

}  // namespace nybble::text
