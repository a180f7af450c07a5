// Reads the files that transformers keeps beside a tokenizer.json. Any of them may be missing.

#include <algorithm>
#include <charconv>
#include <optional>
#include <system_error>

#include "text/json_fields.h"
#include "text/parts.h"

namespace nybble::text {
namespace {

namespace fs = std::filesystem;

// A dangling link counts, so that a broken download is reported instead of skipped.
bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

template <class Read>
void read_if_present(const fs::path& path, Read read) {
  if (!is_present(path)) return;
  const Json object = read_json_object(path);
  naming_file(path, [&] { read(object); });
}

const AddedToken* find_added(const TokenizerParts& parts, const std::string& content) {
  const auto token = std::ranges::find(parts.added_tokens, content, &AddedToken::content);
  return token == parts.added_tokens.end() ? nullptr : &*token;
}

// Some models list tokens here that their tokenizer.json lacks.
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
    if (find_added(parts, token.content) == nullptr) parts.added_tokens.push_back(token);
  }
}

// The first file to name a role gives the template its text. Every end token counts.
void read_special_tokens(const Json& config, TokenizerParts& parts) {
  for (const std::string_view role : {"bos_token", "eos_token", "unk_token", "sep_token",
                                      "pad_token", "cls_token", "mask_token"}) {
    const Json* entry = find_field(config, role);
    if (entry == nullptr) continue;
    const std::string& content = as_string(entry->is_object() ? entry->at("content") : *entry);
    parts.chat.special_tokens.emplace(role, content);

    const AddedToken* added = find_added(parts, content);
    const std::optional<Token> id = added != nullptr ? added->id : parts.model.find(content);
    // As in transformers, having a role makes a plain token of the vocabulary special.
    if (id && added == nullptr) {
      parts.added_tokens.push_back({.content = content, .id = *id, .special = true});
    }
    if (role != "eos_token" || content.empty()) continue;
    if (!id) throw FormatError(message("eos_token '", content, "' is not in the vocabulary"));
    parts.end_tokens.push_back(*id);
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

}  // namespace

void read_tokenizer_config(const fs::path& folder, TokenizerParts& parts) {
  const fs::path config_path = folder / "tokenizer_config.json";
  parts.chat.origin = config_path.string();
  read_if_present(config_path, [&](const Json& config) {
    read_added_tokens(config, parts);
    read_special_tokens(config, parts);
    if (const Json* entry = find_field(config, "chat_template")) {
      parts.chat.source = default_template(*entry);
    }
  });
  read_if_present(folder / "special_tokens_map.json",
                  [&](const Json& config) { read_special_tokens(config, parts); });
  for (const char* name : {"generation_config.json", "config.json"}) {
    read_if_present(folder / name, [&](const Json& config) { read_end_ids(config, parts); });
  }

  if (const fs::path path = folder / "chat_template.jinja"; is_present(path)) {
    parts.chat.source = read_text_file(path);
    parts.chat.origin = path.string();
  }
}

}  // namespace nybble::text
