// Reads the tokenizer.json that Hugging Face's `tokenizers` writes. Its truncation and padding are
// left out, as transformers leaves them out unless a call asks for them.

#include <algorithm>
#include <optional>
#include <utility>

#include "core/ascii.h"
#include "text/byte_level.h"
#include "text/json_fields.h"
#include "text/parts.h"
#include "text/split.h"
#include "text/unicode.h"

namespace nybble::text {
namespace {

// Not the ordered Json, which would take quadratic time to parse a vocabulary.
using Node = nlohmann::json;

// A row of a table that maps a name in the file to its meaning.
template <class Meaning>
struct Named {
  std::string_view name;
  Meaning meaning;
};

template <class Meaning, std::size_t N>
Meaning look_up(const Named<Meaning> (&table)[N], std::string_view what, const Node& name) {
  for (const auto& row : table) {
    if (row.name == as_string(name)) return row.meaning;
  }
  throw FormatError(message("unsupported ", what, " '", as_string(name), "'; expected one of ",
                            join_names(table, [](const auto& row) { return row.name; })));
}

// The steps of the stage `key`, in order. A Sequence lists its own under `list_key`.
std::vector<const Node*> steps_of(const Node& root, const char* key, const char* list_key) {
  std::vector<const Node*> steps;
  std::vector<const Node*> pending;
  if (const Node* stage = find_field(root, key)) pending.push_back(stage);
  while (!pending.empty()) {
    const Node* step = pending.back();
    pending.pop_back();
    if (as_string(step->at("type")) != "Sequence") {
      steps.push_back(step);
      continue;
    }
    const auto& inner = as_array(step->at(list_key));
    for (std::size_t i = inner.size(); i-- > 0;) pending.push_back(&inner[i]);
  }
  return steps;
}

template <NormalForm kForm>
std::string normalize_to(std::string_view text) {
  return normalize(text, kForm);
}

Normalizer read_normalizer(const Node& step) {
  constexpr Named<std::string (*)(std::string_view)> kNormalizers[] = {
      {"NFC", normalize_to<NormalForm::kNfc>},
      {"NFD", normalize_to<NormalForm::kNfd>},
      {"NFKC", normalize_to<NormalForm::kNfkc>},
      {"NFKD", normalize_to<NormalForm::kNfkd>},
      {"Lowercase", lowercase},
  };
  return look_up(kNormalizers, "normalizer", step.at("type"));
}

PreTokenizer read_byte_level(const Node& step) {
  return byte_level({.add_prefix_space = step.at("add_prefix_space").get<bool>(),
                     .use_regex = step.value("use_regex", true)});
}

PreTokenizer read_digits(const Node& step) {
  return split_digits(step.at("individual_digits").get<bool>());
}

PreTokenizer read_split(const Node& step) {
  constexpr Named<SplitBehavior> kBehaviors[] = {
      {"Removed", SplitBehavior::kRemoved},
      {"Isolated", SplitBehavior::kIsolated},
      {"MergedWithPrevious", SplitBehavior::kMergedWithPrevious},
      {"MergedWithNext", SplitBehavior::kMergedWithNext},
      {"Contiguous", SplitBehavior::kContiguous},
  };
  const Node& pattern = step.at("pattern");
  const Node* literal = find_field(pattern, "String");
  return split(literal != nullptr ? Regex::literal(as_string(*literal))
                                  : Regex(as_string(pattern.at("Regex"))),
               look_up(kBehaviors, "split behavior", step.at("behavior")),
               step.value("invert", false));
}

PreTokenizer read_pre_tokenizer(const Node& step) {
  constexpr Named<PreTokenizer (*)(const Node&)> kReaders[] = {
      {"ByteLevel", read_byte_level},
      {"Digits", read_digits},
      {"Split", read_split},
  };
  return look_up(kReaders, "pre-tokenizer", step.at("type"))(step);
}

Decoder read_decoder(const std::vector<const Node*>& steps) {
  constexpr Named<std::string (*)(std::string_view)> kDecoders[] = {
      {"ByteLevel", decode_byte_level},
  };
  Decoder decoder;
  for (const Node* step : steps) decoder = look_up(kDecoders, "decoder", step->at("type"));
  if (steps.size() != 1) throw FormatError(message("got ", steps.size(), " decoders; expected 1"));
  return decoder;
}

void read_template_processing(const Node& step, TokenizerParts& parts) {
  if (!parts.prefix.empty() || !parts.suffix.empty()) {
    throw FormatError("unsupported second TemplateProcessing");
  }
  int texts = 0;
  for (const Node& piece : as_array(step.at("single"))) {
    if (piece.contains("Sequence")) {
      ++texts;
      continue;
    }
    const std::string& name = as_string(piece.at("SpecialToken").at("id"));
    for (const Node& id : as_array(step.at("special_tokens").at(name).at("ids"))) {
      (texts == 0 ? parts.prefix : parts.suffix).push_back(as_token(id));
    }
  }
  if (texts != 1) {
    throw FormatError(message("TemplateProcessing holds the text ", texts, " times; expected 1"));
  }
}

void read_post_processor(const Node& step, TokenizerParts& parts) {
  constexpr Named<void (*)(const Node&, TokenizerParts&)> kReaders[] = {
      {"ByteLevel", [](const Node&, TokenizerParts&) {}},  // It moves offsets, and changes no id.
      {"TemplateProcessing", read_template_processing},
  };
  look_up(kReaders, "post-processor", step.at("type"))(step, parts);
}

void require_plain_bpe(const Node& model) {
  // Old files such as GPT-2's do not name their type.
  const std::string type = model.value("type", model.contains("merges") ? "BPE" : "unnamed");
  if (type != "BPE") throw FormatError(message("unsupported model '", type, "'; expected BPE"));
  for (const char* key :
       {"dropout", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback"}) {
    const Node* setting = find_field(model, key);
    if (setting == nullptr || *setting == false || *setting == 0) continue;
    if (!setting->is_string() || !as_string(*setting).empty()) {
      throw FormatError(message("unsupported BPE setting '", key, "'"));
    }
  }
}

Bpe read_model(const Node& model) {
  require_plain_bpe(model);
  const Node& entries = model.at("vocab");
  if (!entries.is_object()) throw FormatError("'vocab' is not an object");
  Bpe::Vocabulary vocabulary(entries.size());
  for (const auto& [spelling, id] : entries.get_ref<const Node::object_t&>()) {
    vocabulary.emplace(spelling, as_token(id));
  }

  BpeOptions options{.ignore_merges = model.value("ignore_merges", false),
                     .fuse_unknown = model.value("fuse_unk", false)};
  // Some files name an unknown token that they neither hold nor need, having every byte.
  if (const Node* name = find_field(model, "unk_token")) {
    if (const Node* id = find_field(entries, as_string(*name))) options.unknown = as_token(*id);
  }

  Bpe bpe(std::move(vocabulary), options);
  for (const Node& merge : as_array(model.at("merges"))) {
    if (merge.is_array() && merge.size() == 2) {
      bpe.add_merge(as_string(merge[0]), as_string(merge[1]));
    } else {
      bpe.add_merge(as_string(merge));
    }
  }
  return bpe;
}

// `tokenizers` ignores the ids written here: new tokens are numbered on from the vocabulary.
std::vector<AddedToken> read_added_tokens(const Node& entries, const Bpe& model) {
  std::vector<AddedToken> tokens;
  auto next_id = std::ssize(model.vocabulary());
  for (const Node& entry : as_array(entries)) {
    const std::string& content = as_string(entry.at("content"));
    if (content.empty()) continue;
    const auto earlier = std::ranges::find(tokens, content, &AddedToken::content);
    if (earlier != tokens.end()) {
      const bool was_special = earlier->special;
      *earlier = as_added_token(entry, earlier->id);
      earlier->special |= was_special;
    } else {
      const std::optional<Token> id = model.find(content);
      tokens.push_back(as_added_token(entry, id ? *id : checked_token(next_id++)));
    }
  }
  return tokens;
}

TokenizerParts read_parts(const Node& root) {
  TokenizerParts parts;
  parts.model = read_model(root.at("model"));
  if (const Node* entries = find_field(root, "added_tokens")) {
    parts.added_tokens = read_added_tokens(*entries, parts.model);
  }
  for (const Node* step : steps_of(root, "normalizer", "normalizers")) {
    parts.normalizers.push_back(read_normalizer(*step));
  }
  for (const Node* step : steps_of(root, "pre_tokenizer", "pretokenizers")) {
    parts.pre_tokenizers.push_back(read_pre_tokenizer(*step));
  }
  // Each of them calls the next, so their number is a depth of the stack.
  constexpr std::size_t kMaxPreTokenizers = 64;
  if (parts.pre_tokenizers.size() > kMaxPreTokenizers) {
    throw FormatError(message("more than ", kMaxPreTokenizers, " pre-tokenizers"));
  }
  for (const Node* step : steps_of(root, "post_processor", "processors")) {
    read_post_processor(*step, parts);
  }
  parts.decoder = read_decoder(steps_of(root, "decoder", "decoders"));
  return parts;
}

}  // namespace

TokenizerParts read_tokenizer_json(const std::filesystem::path& path) {
  const std::string contents = read_text_file(path);
  return naming_file(path, [&] { return read_parts(Node::parse(contents)); });
}

}  // namespace nybble::text
