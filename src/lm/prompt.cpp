#include "lm/prompt.h"

#include "core/message.h"
#include "io/file_error.h"
#include "lm/sampler.h"
#include "lm/sequence.h"
#include "lm/stop_strings.h"

namespace nybble {

std::vector<Token> chat_prompt(const Tokenizer& tokenizer, std::vector<Message> messages,
                               const GenerateOptions& options) {
  if (options.system) {
    if (!messages.empty() && messages.front().role == "system") {
      throw ValueError("generate: got a system prompt and a system message; expected only one");
    }
    messages.insert(messages.begin(), {"system", *options.system});
  }
  return tokenizer.encode_chat(
      messages, {.variables = options.variables, .parse_special = options.parse_special});
}

void check_options(const GenerateOptions& options) {
  const Sampler sampler(options);
  const StopStrings stops(options.stop);
  Sequence::check_batch(options.batch);
  if (options.max_tokens < 0) {
    throw ValueError(
        message("generate: max_tokens is ", options.max_tokens, "; expected 0 or more"));
  }
}

void check_embedded(std::span<const Token> ids, const Tokenizer& tokenizer, std::int64_t vocabulary,
                    std::string_view path) {
  const std::int64_t count = tokenizer.vocabulary_size();
  for (const Token id : ids) {
    if (id < vocabulary || id >= count) continue;
    reject_file(path, "the tokenizer has ", count, " tokens, but the model's vocabulary has only ",
                vocabulary, ", and the text needs token ", id, " ('",
                printable(tokenizer.decode({&id, 1})),
                "'). Use the tokenizer that the model was trained with, or resize its embedding");
  }
}

}  // namespace nybble
