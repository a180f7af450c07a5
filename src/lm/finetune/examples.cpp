#include "lm/finetune/examples.h"

#include <algorithm>

#include "core/progress.h"
#include "io/file_error.h"
#include "lm/measure/windows.h"
#include "lm/model_impl.h"

namespace nybble {
namespace {

Index common_start(const std::vector<Token>& a, const std::vector<Token>& b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

void score(Example& example, Index first, Index end) {
  example.is_scored.resize(example.tokens.size());
  for (Index i = std::max<Index>(first, 1); i < end; ++i) example.is_scored[i] = true;
}

Example scored_from(std::vector<Token> tokens, Index first) {
  Example example{std::move(tokens), {}};
  score(example, first, std::ssize(example.tokens));
  return example;
}

// Tokenizes as `generate` does: the spelling of a special token counts only in raw text.
class RecordTokenizer {
 public:
  RecordTokenizer(const Model& model, bool is_raw, Index context)
      : tokenizer_(model.tokenizer()),
        end_tokens_(impl_of(model).end_tokens),
        is_raw_(is_raw || !tokenizer_.has_chat_template()),
        context_(context) {}

  std::vector<Example> operator()(const Record& record) const {
    const std::vector<Message>& messages = record.messages;
    if (record.kind == Record::Kind::kText) return {continuation("", messages[0].content)};
    if (record.kind == Record::Kind::kCompletion && is_raw_) {
      return {continuation(messages[0].content, messages[1].content)};
    }
    return conversation(record);
  }

 private:
  bool is_end(Token id) const { return std::ranges::count(end_tokens_, id) > 0; }

  Example continuation(const std::string& prompt, const std::string& completion) const {
    std::vector<Token> tokens = tokenizer_.encode(prompt + completion, {.add_special = true});
    const Index first = common_start(tokens, tokenizer_.encode(prompt, {.add_special = true}));
    if (!end_tokens_.empty() && (tokens.empty() || !is_end(tokens.back()))) {
      tokens.push_back(static_cast<Token>(end_tokens_[0]));
    }
    return scored_from(std::move(tokens), first);
  }

  std::vector<Token> up_to(const Record& record, std::size_t count, bool asks_for_answer) const {
    const std::span start = std::span(record.messages).first(count);
    return tokenizer_.encode_chat(
        {start.begin(), start.end()},
        {.add_generation_prompt = asks_for_answer, .parse_special = false});
  }

  // A template may write an answer differently once others follow it. Each is learned as it is
  // written when it is the last, which may take an example of its own.
  std::vector<Example> conversation(const Record& record) const {
    std::vector<Example> examples;
    for (std::size_t i = 0; i < record.messages.size(); ++i) {
      if (!record.is_learned[i]) continue;
      std::vector<Token> tokens = up_to(record, i + 1, false);
      const Index first = i == 0 ? 0 : common_start(tokens, up_to(record, i, true));
      // What follows the end token, such as a line feed, is never generated.
      Index end = std::ssize(tokens);
      while (end > first && !is_end(tokens[end - 1])) --end;
      if (end > first) tokens.resize(end);

      if (examples.empty() ||
          common_start(examples.back().tokens, tokens) < std::ssize(examples.back().tokens)) {
        examples.emplace_back();
      }
      examples.back().tokens = std::move(tokens);
      score(examples.back(), first, std::ssize(examples.back().tokens));
      // Later answers would be cut off too, and each would tokenize all that is before it.
      if (first >= context_) break;
    }
    return examples;
  }

  Tokenizer tokenizer_;
  std::vector<Index> end_tokens_;
  bool is_raw_;
  Index context_;
};

Examples of_plain_text(const std::filesystem::path& path, const Model& model, Index context,
                       const ProgressCallback& progress) {
  Examples result;
  TextWindows windows(TextSource::file(path), model.tokenizer(), context, {});
  while (std::optional<Window> window = windows.next()) {
    result.all.push_back(scored_from(std::move(*window), 0));
    report(progress, {"Reading the data", windows.given(), windows.expected()});
  }
  if (Window rest = windows.rest(); rest.size() > 1)
    result.all.push_back(scored_from(std::move(rest), 0));
  for (const Example& example : result.all) impl_of(model).check_tokens(example.tokens);
  return result;
}

}  // namespace

Index Example::scored_count() const { return std::ranges::count(is_scored, true); }

Examples make_examples(const std::filesystem::path& path,
                       const std::optional<std::vector<Record>>& records, const Model& model,
                       const FinetuneOptions& options, const NoticeCallback& notice) {
  const Index context = window_size(options.context, model.info().context_length);
  if (!records) return of_plain_text(path, model, context, options.progress);

  const RecordTokenizer tokenize(model, options.raw, context);
  Examples result;
  Index first_long_line = 0;
  Index dropped = 0;
  for (Index done = 0; const Record& record : *records) {
    if (options.raw && record.kind == Record::Kind::kConversation) {
      reject_file(path, "line ", record.line, ": messages need the chat template, which raw skips");
    }
    std::vector<Example> examples;
    try {
      examples = tokenize(record);
    } catch (const Error& error) {
      reject_file(path, "line ", record.line, ": ", error.what());
    }
    for (Example& example : examples) {
      if (std::ssize(example.tokens) > context) {
        if (result.long_count++ == 0) first_long_line = record.line;
        example.tokens.resize(context);
        example.is_scored.resize(context);
      }
      if (example.scored_count() > 0) {
        impl_of(model).check_tokens(example.tokens);
        result.all.push_back(std::move(example));
      } else {
        ++dropped;
      }
    }
    report(options.progress, {"Reading the data", ++done, std::ssize(*records)});
  }
  if (result.long_count > 0) {
    notice(message("Warning: examples that are longer than the context of ", context,
                   " tokens were cut: ", result.long_count, ", the first on line ",
                   first_long_line));
  }
  if (dropped > 0) {
    notice(message("Warning: examples with no answer within the context were left out: ", dropped));
  }
  if (result.all.empty()) {
    reject_file(path, "no example has an answer within the context of ", context, " tokens");
  }
  return result;
}

}  // namespace nybble
