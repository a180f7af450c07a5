// Reads the tokenizer in a GGUF file's metadata.

#include <algorithm>
#include <utility>

#include "io/gguf.h"
#include "text/families.h"
#include "text/gguf_keys.h"
#include "text/json_fields.h"
#include "text/sentencepiece.h"

namespace nybble::text {
namespace {

class GgufReader {
 public:
  explicit GgufReader(const Json& metadata) : metadata_(metadata) {}

  TokenizerParts read() {
    const std::string& model = as_string(require("model"));
    if (model != "gpt2" && model != "llama") {
      throw FormatError(message("unsupported tokenizer '", model, "'; expected gpt2 or llama"));
    }
    read_pieces();
    if (model == "gpt2") {
      read_byte_level();
    } else {
      read_sentencepiece();
    }
    parts_.added_tokens = added_tokens_of(pieces_);
    read_end_tokens();
    if (const Json* source = find_field(metadata_, "tokenizer.chat_template")) {
      parts_.chat.source = as_string(*source);
    }
    return std::move(parts_);
  }

 private:
  const Json* find(std::string_view key) const { return find_field(metadata_, gguf_key(key)); }

  const Json& require(std::string_view key) const {
    if (const Json* value = find(key)) return *value;
    throw FormatError(message("the key ", gguf_key(key), " is missing"));
  }

  bool flag(std::string_view key, bool fallback) const {
    const Json* value = find(key);
    return value != nullptr ? value->get<bool>() : fallback;
  }

  // A list with an item for each token.
  const Json::array_t& column(std::string_view key, std::string_view items) const {
    const Json::array_t& values = as_array(require(key));
    if (values.size() == pieces_.size()) return values;
    throw FormatError(
        message("got ", values.size(), " ", items, " for ", pieces_.size(), " tokens"));
  }

  void read_pieces() {
    const Json::array_t& tokens = as_array(require("tokens"));
    check_token_count(tokens.size());
    pieces_.reserve(tokens.size());
    for (const Json& token : tokens) pieces_.push_back({as_string(token)});
    if (find("token_type") == nullptr) return;
    const Json::array_t& types = column("token_type", "token types");
    for (std::size_t id = 0; id < pieces_.size(); ++id) {
      pieces_[id].type = checked_token_type(types[id].get<std::int64_t>());
    }
  }

  void read_byte_level() {
    Family family = find_family(as_string(require("pre")));
    family.normalizes = flag("normalizer.nfc", family.normalizes);
    parts_.steps = family.steps();
    parts_.model = Bpe(vocabulary_of(pieces_), {.ignore_merges = family.ignore_merges});
    for (const Json& merge : as_array(require("merges"))) parts_.model.add_merge(as_string(merge));
    read_roles(family.adds_bos);
  }

  void read_sentencepiece() {
    const Json::array_t& scores = column("scores", "scores");
    for (std::size_t id = 0; id < pieces_.size(); ++id) pieces_[id].score = scores[id].get<float>();
    parts_.model = merge_by_score(pieces_);

    SpacePrefix prefix;
    if (const Json* scheme = find("metaspace.prepend_scheme")) {
      prefix = {parse_prepend_scheme(as_string(*scheme)), /*is_metaspace=*/true};
    }
    if (!flag("add_space_prefix", true)) prefix.scheme = PrependScheme::kNever;
    parts_.steps = sentencepiece_steps(prefix);

    // Early files leave these out.
    parts_.roles = {{"unk_token", 0}, {"bos_token", 1}, {"eos_token", 2}};
    read_roles(/*adds_bos=*/true);
  }

  void read_roles(bool adds_bos) {
    for (const auto& [role, key] : kGgufRoles) {
      if (find(key) != nullptr) parts_.roles[role] = as_token(require(key));
      if (const auto id = parts_.roles.find(role); id != parts_.roles.end()) {
        parts_.chat.special_tokens[role] = pieces_[checked(key, id->second)].spelling;
      }
    }
    const auto id_of = [&](const std::string& role) {
      return parts_.roles.contains(role) ? parts_.roles[role] : as_token(require(role + "_id"));
    };
    if (flag("add_bos_token", adds_bos)) parts_.prefix = {id_of("bos_token")};
    if (flag("add_eos_token", false)) parts_.suffix = {id_of("eos_token")};
  }

  void read_end_tokens() {
    if (parts_.roles.contains("eos_token")) parts_.end_tokens.push_back(parts_.roles["eos_token"]);
    for (const char* key : kGgufOtherEndKeys) {
      if (const Json* id = find(key)) parts_.end_tokens.push_back(checked(key, as_token(*id)));
    }
    for (const AddedToken& token : parts_.added_tokens) {
      if (token.special && std::ranges::count(kGgufEndSpellings, token.content) > 0) {
        parts_.end_tokens.push_back(token.id);
      }
    }
  }

  Token checked(std::string_view key, Token id) const {
    if (id < std::ssize(pieces_)) return id;
    throw FormatError(message(key, " is ", id, ", but there are ", pieces_.size(), " tokens"));
  }

  const Json& metadata_;
  std::vector<Piece> pieces_;
  TokenizerParts parts_;
};

}  // namespace

TokenizerParts read_gguf_tokenizer(const std::filesystem::path& path) {
  const Json metadata = read_gguf_metadata(path);
  TokenizerParts parts = naming_file(path, [&] { return GgufReader(metadata).read(); });
  parts.file = path;
  parts.chat.origin = path.string();
  return parts;
}

}  // namespace nybble::text
