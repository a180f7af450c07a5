// Reads a Hugging Face folder: one file with the vocabulary, and the settings that transformers
// keeps beside it, any of which may be missing.

#include <algorithm>
#include <charconv>
#include <optional>
#include <system_error>
#include <utility>

#include "core/ascii.h"
#include "io/file.h"
#include "text/byte_level.h"
#include "text/families.h"
#include "text/json_fields.h"
#include "text/sentencepiece.h"

namespace nybble::text {
namespace {

namespace fs = std::filesystem;

template <class Read>
void read_if_present(const fs::path& path, Read read) {
  if (!is_present(path)) return;
  const Json object = read_json_object(path);
  naming_file(path, [&] { read(object); });
}

// As in transformers, having a role makes a plain token of the vocabulary special.
std::optional<Token> make_special(TokenizerParts& parts, const std::string& content) {
  if (const AddedToken* added = parts.added_tokens.find(content)) return added->id;
  const std::optional<Token> id = parts.model.find(content);
  if (id) parts.added_tokens.add({.content = content, .id = *id, .special = true});
  return id;
}

const std::string& content_of(const Json& entry) {
  return as_string(entry.is_object() ? entry.at("content") : entry);
}

// The entries here override those of tokenizer.json, which may also lack some.
void read_added_tokens(const Json& config, TokenizerParts& parts) {
  const Json* entries = find_field(config, "added_tokens_decoder");
  if (entries == nullptr) return;
  for (const auto& [key, entry] : entries->get_ref<const Json::object_t&>()) {
    std::int64_t id = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
    if (error != std::errc{} || end != key.data() + key.size()) {
      throw FormatError(message("got the key '", key, "' in added_tokens_decoder; expected an id"));
    }
    const AddedToken token = as_added_token(entry, checked_token(id));
    if (AddedToken* known = parts.added_tokens.find(token.content)) {
      *known = as_added_token(entry, known->id);
    } else {
      parts.added_tokens.add(token);
    }
  }
}

// The added_tokens.json of older folders.
void read_added_ids(const Json& ids, TokenizerParts& parts) {
  for (const auto& [content, id] : ids.get_ref<const Json::object_t&>()) {
    if (parts.added_tokens.find(content) == nullptr) {
      parts.added_tokens.add({.content = content, .id = as_token(id)});
    }
  }
}

// The first file to name a role gives the template its text. Every end token counts.
void assign_role(const std::string& role, const std::string& content, TokenizerParts& parts) {
  const std::optional<Token> id = make_special(parts, content);
  if (parts.chat.special_tokens.emplace(role, content).second && id) parts.roles[role] = *id;
  if (AddedToken* added = parts.added_tokens.find(content)) added->special = true;
  if (role != "eos_token" || content.empty()) return;
  if (!id) throw FormatError(message("eos_token '", content, "' is not in the vocabulary"));
  parts.end_tokens.push_back(*id);
}

void read_special_tokens(const Json& config, TokenizerParts& parts) {
  for (const char* role : {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token",
                           "cls_token", "mask_token"}) {
    if (const Json* entry = find_field(config, role)) assign_role(role, content_of(*entry), parts);
  }
  for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
    const Json* entries = find_field(config, key);
    if (entries == nullptr) continue;
    for (const Json& entry : *entries) make_special(parts, content_of(entry));
  }
}

// The entry is one template, or a list of named ones.
std::string default_template(const Json& entry) {
  if (!entry.is_array()) return as_string(entry);
  for (const Json& named : entry) {
    if (as_string(named.at("name")) == "default") return as_string(named.at("template"));
  }
  return "";
}

void read_end_ids(const Json& config, TokenizerParts& parts) {
  const Json* ids = find_field(config, "eos_token_id");
  if (ids == nullptr || *ids == -1) return;
  if (!ids->is_array()) {
    parts.end_tokens.push_back(as_token(*ids));
    return;
  }
  for (const Json& id : *ids) parts.end_tokens.push_back(as_token(id));
}

// Qwen's tokenizer has no first token, but llama.cpp would make one up if GGUF named none.
void read_first_id(const Json& config, TokenizerParts& parts) {
  const Json* id = find_field(config, "bos_token_id");
  if (id != nullptr && id->is_number_unsigned() && parts.prefix.empty()) {
    parts.roles.emplace("bos_token", as_token(*id));
  }
}

// The class that transformers would load the folder with, where that decides the ids.
enum class TokenizerClass : std::uint8_t { kOther, kLlama, kGpt2, kQwen2 };

class FolderReader {
 public:
  explicit FolderReader(const fs::path& file) : file_(file), folder_(file.parent_path()) {}

  TokenizerParts read() {
    read_class();
    const bool is_model = to_lower(file_.extension().string()) == ".model";
    const bool is_vocab = file_.filename() == "vocab.json";
    if (is_model) {
      parts_ = read_sentencepiece_model(file_);
    } else {
      parts_ = is_vocab ? read_vocab_json(file_) : read_tokenizer_json(file_);
    }
    read_tokens(/*lists_added_tokens=*/!is_model && !is_vocab);
    naming_file(folder_ / kConfigFile, [&] {
      if (is_vocab) use_family_steps();
      if (class_ == TokenizerClass::kLlama && parts_.model.options().byte_fallback) {
        use_llama_steps();
      }
      // A tokenizer.json says itself what goes around a text, and transformers 5 believes it.
      if (is_model || is_vocab) {
        parts_.prefix = affix("bos_token", /*fallback=*/is_model);
        parts_.suffix = affix("eos_token", /*fallback=*/false);
      }
    });
    read_template();
    parts_.file = file_;
    return std::move(parts_);
  }

 private:
  static constexpr const char* kConfigFile = "tokenizer_config.json";

  bool flag(std::string_view key, bool fallback) const {
    const Json* value = find_field(config_, key);
    return value != nullptr ? value->get<bool>() : fallback;
  }

  void read_class() {
    std::string name;
    std::string model_type;
    read_if_present(folder_ / "config.json", [&](const Json& config) {
      if (const Json* type = find_field(config, "model_type")) model_type = as_string(*type);
    });
    read_if_present(folder_ / kConfigFile, [&](const Json& config) {
      config_ = config;
      if (const Json* entry = find_field(config, "tokenizer_class")) name = as_string(*entry);
    });
    const auto is = [&](std::string_view prefix, std::string_view type) {
      return name.empty() ? model_type.starts_with(type) : name.starts_with(prefix);
    };
    // Mistral's folders name Llama's class, which transformers overrules.
    if (name.starts_with("LlamaTokenizer") && model_type != "mistral" && model_type != "mixtral") {
      class_ = TokenizerClass::kLlama;
    }
    if (is("GPT2Tokenizer", "gpt2") ||
        (name.empty() && model_type.empty() && file_.filename() == "vocab.json")) {
      class_ = TokenizerClass::kGpt2;
    }
    if (is("Qwen2Tokenizer", "qwen")) class_ = TokenizerClass::kQwen2;
  }

  // The roles that hold unless a file names another token, or null.
  std::map<std::string, std::string> default_roles() const {
    const std::string end = "<|endoftext|>";
    switch (class_) {
      case TokenizerClass::kLlama:
        return {{"bos_token", "<s>"}, {"eos_token", "</s>"}, {"unk_token", "<unk>"}};
      case TokenizerClass::kGpt2:
        return {{"bos_token", end}, {"eos_token", end}, {"unk_token", end}};
      case TokenizerClass::kQwen2:
        return {{"eos_token", end}, {"pad_token", end}, {"unk_token", end}};
      default:
        return {};
    }
  }

  void read_tokens(bool lists_added_tokens) {
    std::map<std::string, std::string> defaults = std::exchange(parts_.chat.special_tokens, {});
    defaults.merge(default_roles());

    naming_file(folder_ / kConfigFile, [&] { read_added_tokens(config_, parts_); });
    if (!lists_added_tokens) {
      read_if_present(folder_ / "added_tokens.json",
                      [&](const Json& ids) { read_added_ids(ids, parts_); });
    }
    naming_file(folder_ / kConfigFile, [&] { read_special_tokens(config_, parts_); });
    read_if_present(folder_ / "special_tokens_map.json",
                    [&](const Json& config) { read_special_tokens(config, parts_); });
    for (const auto& [role, content] : defaults) {
      if (config_.contains(role) || parts_.chat.special_tokens.contains(role)) continue;
      if (make_special(parts_, content)) assign_role(role, content, parts_);
    }
    for (const char* name : {"generation_config.json", "config.json"}) {
      read_if_present(folder_ / name, [&](const Json& config) {
        read_first_id(config, parts_);
        read_end_ids(config, parts_);
      });
    }
    if (!parts_.end_tokens.empty()) parts_.roles.emplace("eos_token", parts_.end_tokens.front());
  }

  void use_family_steps() {
    if (class_ != TokenizerClass::kGpt2 && class_ != TokenizerClass::kQwen2) {
      throw FormatError(
          "vocab.json does not say how text is cut; expected a tokenizer.json beside it, or the "
          "tokenizer_class GPT2Tokenizer or Qwen2Tokenizer");
    }
    const Family family = find_family(class_ == TokenizerClass::kQwen2 ? "qwen2" : "gpt-2");
    parts_.steps = family.steps();
    parts_.steps.pre_tokenizers.back() = byte_level(
        {.add_prefix_space = flag("add_prefix_space", false), .use_regex = family.words.empty()});
  }

  // transformers' class builds its own steps, whatever the vocabulary's file says.
  void use_llama_steps() {
    PrependScheme scheme = flag("legacy", false) ? PrependScheme::kAlways : PrependScheme::kFirst;
    if (!flag("add_prefix_space", true)) scheme = PrependScheme::kNever;
    parts_.steps = sentencepiece_steps({scheme, /*is_metaspace=*/true});
  }

  std::vector<Token> affix(const std::string& role, bool fallback) const {
    const auto id = parts_.roles.find(role);
    if (id == parts_.roles.end() || !flag("add_" + role, fallback)) return {};
    return {id->second};
  }

  // A later file overrides an earlier one.
  void read_template() {
    parts_.chat.origin = (folder_ / kConfigFile).string();
    const auto take = [&](const Json& config, const char* name) {
      if (const Json* entry = find_field(config, "chat_template")) {
        parts_.chat.source = default_template(*entry);
        parts_.chat.origin = (folder_ / name).string();
      }
    };
    read_if_present(folder_ / "chat_template.json",
                    [&](const Json& config) { take(config, "chat_template.json"); });
    naming_file(folder_ / kConfigFile, [&] { take(config_, kConfigFile); });
    if (const fs::path path = folder_ / "chat_template.jinja"; is_present(path)) {
      parts_.chat.source = read_text_file(path);
      parts_.chat.origin = path.string();
    }
  }

  fs::path file_;
  fs::path folder_;
  Json config_ = Json::object();
  TokenizerClass class_ = TokenizerClass::kOther;
  TokenizerParts parts_;
};

}  // namespace

TokenizerParts read_tokenizer(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) {
    const std::string extension = to_lower(path.extension().string());
    const bool is_gguf = extension != ".json" && extension != ".model";
    return is_gguf ? read_gguf_tokenizer(path) : FolderReader(path).read();
  }
  for (const char* name : {"tokenizer.json", "tokenizer.model", "vocab.json"}) {
    if (is_present(path / name)) return FolderReader(path / name).read();
  }
  throw IoError(message(path.string(), ": found no tokenizer.json, tokenizer.model or vocab.json"));
}

}  // namespace nybble::text
