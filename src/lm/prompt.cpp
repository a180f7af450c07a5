#include "lm/prompt.h"

#include "core/message.h"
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
  Sequence::batch_size(options.batch);
  if (options.max_tokens < 0) {
    throw ValueError(
        message("generate: max_tokens is ", options.max_tokens, "; expected 0 or more"));
  }
}

}  // namespace nybble
