// Reads the files that Hugging Face's `tokenizers` writes. Their truncation and padding are
// left out, as transformers leaves them out unless a call asks for them.

#include <algorithm>
#include <optional>
#include <utility>

#include "core/ascii.h"
#include "text/byte_level.h"
#include "text/json_fields.h"
#include "text/normalizers.h"
#include "text/parts.h"
#include "text/sentencepiece.h"
#include "text/split.h"
#include "text/unicode.h"

namespace nybble::text {
namespace {

// A row of a table that maps a name in the file to its meaning.
template <class Meaning>
struct Named {
  std::string_view name;
  Meaning meaning;
};

template <class Meaning, std::size_t N>
Meaning look_up(const Named<Meaning> (&table)[N], std::string_view what, const Json& name) {
  for (const auto& row : table) {
    if (row.name == as_string(name)) return row.meaning;
  }
  throw FormatError(message("unsupported ", what, " '", as_string(name), "'; expected one of ",
                            join_names(table, [](const auto& row) { return row.name; })));
}

// The steps of the stage `key`, in order. A Sequence lists its own under `list_key`.
std::vector<const Json*> steps_of(const Json& root, const char* key, const char* list_key) {
  std::vector<const Json*> steps;
  std::vector<const Json*> pending;
  if (const Json* stage = find_field(root, key)) pending.push_back(stage);
  // Each pre-tokenizer calls the next, so their number is also a depth of the stack.
  constexpr std::size_t kMaxSteps = 64;
  while (!pending.empty()) {
    const Json* step = pending.back();
    pending.pop_back();
    if (as_string(step->at("type")) != "Sequence") {
      steps.push_back(step);
      continue;
    }
    const auto& inner = as_array(step->at(list_key));
    for (std::size_t i = inner.size(); i-- > 0;) pending.push_back(&inner[i]);
  }
  if (steps.size() > kMaxSteps) {
    throw FormatError(
        message("'", key, "' has ", steps.size(), " steps; the limit is ", kMaxSteps));
  }
  return steps;
}

Regex read_pattern(const Json& step) {
  const Json& pattern = step.at("pattern");
  const Json* literal = find_field(pattern, "String");
  return literal != nullptr ? Regex::literal(as_string(*literal))
                            : Regex(as_string(pattern.at("Regex")));
}

template <NormalForm kForm>
Normalizer read_normal_form(const Json& /*step*/) {
  return to_normal_form(kForm);
}

Normalizer read_replace(const Json& step) {
  return replace_matches(read_pattern(step), as_string(step.at("content")));
}

Normalizer read_strip(const Json& step) {
  return strip_spaces(step.at("strip_left").get<bool>(), step.at("strip_right").get<bool>());
}

Normalizer read_normalizer(const Json& step) {
  constexpr Named<Normalizer (*)(const Json&)> kReaders[] = {
      {"NFC", read_normal_form<NormalForm::kNfc>},
      {"NFD", read_normal_form<NormalForm::kNfd>},
      {"NFKC", read_normal_form<NormalForm::kNfkc>},
      {"NFKD", read_normal_form<NormalForm::kNfkd>},
      {"Lowercase", [](const Json&) { return Normalizer{"Lowercase", lowercase}; }},
      {"Prepend", [](const Json& node) { return prepend(as_string(node.at("prepend"))); }},
      {"Replace", read_replace},
      {"Strip", read_strip},
  };
  return look_up(kReaders, "normalizer", step.at("type"))(step);
}

// Older files say only whether to add a space.
PrependScheme read_prepend_scheme(const Json& step) {
  if (!step.value("add_prefix_space", true)) return PrependScheme::kNever;
  return parse_prepend_scheme(step.value("prepend_scheme", "always"));
}

PreTokenizer read_metaspace(const Json& step) {
  return metaspace(read_prepend_scheme(step), as_string(step.at("replacement")),
                   step.value("split", true));
}

PreTokenizer read_byte_level(const Json& step) {
  return byte_level({.add_prefix_space = step.at("add_prefix_space").get<bool>(),
                     .use_regex = step.value("use_regex", true)});
}

PreTokenizer read_digits(const Json& step) {
  return split_digits(step.at("individual_digits").get<bool>());
}

PreTokenizer read_split(const Json& step) {
  constexpr Named<SplitBehavior> kBehaviors[] = {
      {"Removed", SplitBehavior::kRemoved},
      {"Isolated", SplitBehavior::kIsolated},
      {"MergedWithPrevious", SplitBehavior::kMergedWithPrevious},
      {"MergedWithNext", SplitBehavior::kMergedWithNext},
      {"Contiguous", SplitBehavior::kContiguous},
  };
  return split(read_pattern(step), look_up(kBehaviors, "split behavior", step.at("behavior")),
               step.value("invert", false));
}

PreTokenizer read_pre_tokenizer(const Json& step) {
  constexpr Named<PreTokenizer (*)(const Json&)> kReaders[] = {
      {"ByteLevel", read_byte_level},
      {"Digits", read_digits},
      {"Metaspace", read_metaspace},
      {"Split", read_split},
  };
  return look_up(kReaders, "pre-tokenizer", step.at("type"))(step);
}

// Turns the decoders, which `tokenizers` runs on whole texts, into work on one token at a time.
class DecoderReader {
 public:
  Decoder read(const std::vector<const Json*>& steps) {
    constexpr Named<void (DecoderReader::*)(const Json&)> kReaders[] = {
        {"ByteFallback", &DecoderReader::byte_fallback},
        {"ByteLevel", &DecoderReader::byte_level},
        {"Fuse", &DecoderReader::fuse},
        {"Metaspace", &DecoderReader::metaspace},
        {"Replace", &DecoderReader::replace},
        {"Strip", &DecoderReader::strip},
    };
    if (steps.empty()) throw FormatError("got 0 decoders; expected at least 1");
    for (const Json* step : steps) (this->*look_up(kReaders, "decoder", step->at("type")))(*step);
    const auto bytes_of = [rewrites = rewrites_](std::string_view spelling) {
      std::string bytes(spelling);
      // A token that has become a part of a character is finished.
      for (const Rewrite& rewrite : rewrites) {
        if (is_utf8(bytes)) bytes = rewrite(bytes);
        check_growth(spelling.size(), bytes.size());
      }
      return bytes;
    };
    return {bytes_of, drops_first_space_};
  }

 private:
  using Rewrite = decltype(Decoder::bytes_of);

  void add(const Json& step, Rewrite rewrite) {
    if (is_fused_) {
      throw FormatError(message("unsupported decoder '", as_string(step.at("type")),
                                "' after tokens are joined"));
    }
    rewrites_.push_back(std::move(rewrite));
  }

  void byte_fallback(const Json& step) {
    add(step, [](std::string_view spelling) {
      const std::optional<char> byte = fallback_byte(spelling);
      return byte ? std::string(1, *byte) : std::string(spelling);
    });
  }

  void byte_level(const Json& step) {
    add(step, decode_byte_level);
    is_fused_ = true;
  }

  void fuse(const Json& /*step*/) { is_fused_ = true; }

  void metaspace(const Json& step) {
    add(step, replace_matches(Regex::literal(as_string(step.at("replacement"))), " ").run);
    drops_first_space_ = read_prepend_scheme(step) != PrependScheme::kNever;
  }

  void replace(const Json& step) { add(step, read_replace(step).run); }

  void strip(const Json& step) {
    if (step.at("start") == 0 && step.at("stop") == 0) return;
    if (!is_fused_ || drops_first_space_ || as_string(step.at("content")) != " " ||
        step.at("start") != 1 || step.at("stop") != 0) {
      throw FormatError("unsupported decoder 'Strip'; expected one leading space, after Fuse");
    }
    drops_first_space_ = true;
  }

  std::vector<Rewrite> rewrites_;
  bool is_fused_ = false;
  bool drops_first_space_ = false;
};

void read_template_processing(const Json& step, TokenizerParts& parts) {
  if (!parts.prefix.empty() || !parts.suffix.empty()) {
    throw FormatError("unsupported second TemplateProcessing");
  }
  constexpr std::size_t kMaxTokens = 256;
  int texts = 0;
  for (const Json& piece : as_array(step.at("single"))) {
    if (piece.contains("Sequence")) {
      ++texts;
      continue;
    }
    const std::string& name = as_string(piece.at("SpecialToken").at("id"));
    const Json::array_t& ids = as_array(step.at("special_tokens").at(name).at("ids"));
    std::vector<Token>& side = texts == 0 ? parts.prefix : parts.suffix;
    if (side.size() + ids.size() > kMaxTokens) {
      throw FormatError(message("TemplateProcessing puts ", side.size() + ids.size(),
                                " tokens beside the text; the limit is ", kMaxTokens));
    }
    for (const Json& id : ids) side.push_back(as_token(id));
  }
  if (texts != 1) {
    throw FormatError(message("TemplateProcessing holds the text ", texts, " times; expected 1"));
  }
}

void read_post_processor(const Json& step, TokenizerParts& parts) {
  constexpr Named<void (*)(const Json&, TokenizerParts&)> kReaders[] = {
      {"ByteLevel", [](const Json&, TokenizerParts&) {}},  // It moves offsets, and changes no id.
      {"TemplateProcessing", read_template_processing},
  };
  look_up(kReaders, "post-processor", step.at("type"))(step, parts);
}

void require_plain_bpe(const Json& model) {
  // Old files such as GPT-2's do not name their type.
  const std::string type = model.value("type", model.contains("merges") ? "BPE" : "unnamed");
  if (type != "BPE") throw FormatError(message("unsupported model '", type, "'; expected BPE"));
  for (const char* key : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
    const Json* setting = find_field(model, key);
    if (setting == nullptr || *setting == false || *setting == 0) continue;
    if (!setting->is_string() || !as_string(*setting).empty()) {
      throw FormatError(message("unsupported BPE setting '", key, "'"));
    }
  }
}

Bpe::Vocabulary read_vocabulary(const Json& entries) {
  if (!entries.is_object()) throw FormatError("'vocab' is not an object");
  check_token_count(entries.size());
  Bpe::Vocabulary vocabulary(entries.size());
  for (const auto& [spelling, id] : entries.get_ref<const Json::object_t&>()) {
    vocabulary.emplace(spelling, as_token(id));
  }
  return vocabulary;
}

Bpe read_model(const Json& model) {
  require_plain_bpe(model);
  const Json& entries = model.at("vocab");
  BpeOptions options{.ignore_merges = model.value("ignore_merges", false),
                     .fuse_unknown = model.value("fuse_unk", false),
                     .byte_fallback = model.value("byte_fallback", false)};
  // Some files name an unknown token that they neither hold nor need, having every byte.
  if (const Json* name = find_field(model, "unk_token")) {
    if (const Json* id = find_field(entries, as_string(*name))) options.unknown = as_token(*id);
  }

  Bpe bpe(read_vocabulary(entries), options);
  for (const Json& merge : as_array(model.at("merges"))) {
    if (merge.is_array() && merge.size() == 2) {
      bpe.add_merge(as_string(merge[0]), as_string(merge[1]));
    } else {
      bpe.add_merge(as_string(merge));
    }
  }
  return bpe;
}

// `tokenizers` ignores the ids written here: new tokens are numbered on from the vocabulary.
AddedTokens read_added_tokens(const Json& entries, const Bpe& model) {
  AddedTokens tokens;
  auto next_id = std::ssize(model.vocabulary());
  for (const Json& entry : as_array(entries)) {
    const std::string& content = as_string(entry.at("content"));
    if (content.empty()) continue;
    if (AddedToken* earlier = tokens.find(content)) {
      const bool was_special = earlier->special;
      *earlier = as_added_token(entry, earlier->id);
      earlier->special |= was_special;
    } else {
      const std::optional<Token> id = model.find(content);
      tokens.add(as_added_token(entry, id ? *id : checked_token(next_id++)));
    }
  }
  return tokens;
}

TokenizerParts read_parts(const Json& root) {
  TokenizerParts parts;
  parts.model = read_model(root.at("model"));
  if (const Json* entries = find_field(root, "added_tokens")) {
    parts.added_tokens = read_added_tokens(*entries, parts.model);
  }
  for (const Json* step : steps_of(root, "normalizer", "normalizers")) {
    parts.steps.normalizers.push_back(read_normalizer(*step));
  }
  for (const Json* step : steps_of(root, "pre_tokenizer", "pretokenizers")) {
    parts.steps.pre_tokenizers.push_back(read_pre_tokenizer(*step));
  }
  for (const Json* step : steps_of(root, "post_processor", "processors")) {
    read_post_processor(*step, parts);
  }
  parts.steps.decoder = DecoderReader().read(steps_of(root, "decoder", "decoders"));
  return parts;
}

}  // namespace

TokenizerParts read_tokenizer_json(const std::filesystem::path& path) {
  const Json root = read_json_object(path);
  return naming_file(path, [&] { return read_parts(root); });
}

TokenizerParts read_vocab_json(const std::filesystem::path& path) {
  const Json entries = read_json_object(path);
  TokenizerParts parts;
  parts.model = naming_file(path, [&] { return Bpe(read_vocabulary(entries), {}); });

  const std::filesystem::path merges_path = path.parent_path() / "merges.txt";
  const std::string merges = read_text_file(merges_path);
  naming_file(merges_path, [&] {
    for (std::string_view rest = merges; !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      if (!trim(line).empty() && !line.starts_with("#version")) parts.model.add_merge(trim(line));
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    }
  });
  return parts;
}

}  // namespace nybble::text
