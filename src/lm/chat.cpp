#include "nybble/chat.h"

#include <algorithm>

#include "core/integers.h"
#include "core/message.h"
#include "lm/prompt.h"
#include "text/unicode.h"

namespace nybble {

Chat::Chat(const Model& model, GenerateOptions options, std::optional<Index> context)
    : tokenizer_(model.tokenizer()),
      session_(model),
      options_(std::move(options)),
      context_(context.value_or(model.info().context_length)) {
  if (!tokenizer_.has_chat_template()) {
    throw FormatError(
        "chat: this model has no chat template, so it can only continue a text; use generate, or "
        "an instruction-tuned model");
  }
  if (options_.raw) throw ValueError("chat: got raw; a conversation always uses the template");
  if (context_ < 1 || context_ > model.info().context_length) {
    throw ValueError(message("chat: context is ", context_, "; this model takes 1 to ",
                             model.info().context_length));
  }
  check_options(options_);
  if (const Index least = prompt_size(0, "?"); least > budget()) {
    throw ShapeError(message("chat: the template and system prompt take ", least,
                             " tokens, which leaves no room for a turn in a context of ",
                             context_));
  }
}

Index Chat::budget() const { return context_ - std::min(options_.max_tokens, context_ / 4); }

std::vector<Message> Chat::request(Index turns, std::string_view text) const {
  std::vector<Message> kept(messages_.begin() + 2 * turns, messages_.end());
  kept.push_back({"user", std::string(text)});
  return kept;
}

Index Chat::prompt_size(Index turns, std::string_view text) const {
  return std::ssize(chat_prompt(tokenizer_, request(turns, text), options_));
}

Index Chat::turns_to_forget(std::string_view text) const {
  const Index turns = std::ssize(messages_) / 2;
  if (const Index alone = prompt_size(turns, text); alone > budget()) {
    throw ShapeError(message("chat: this message makes a prompt of ", alone,
                             " tokens; a context of ", context_, " has room for ", budget(),
                             " and the answer, so send a shorter one"));
  }
  if (prompt_size(0, text) <= budget()) return 0;
  if (prompt_size(turns - 1, text) > budget()) return turns;

  // All that is kept must be read again, so this frees enough for some turns to come.
  const Index target = budget() - budget() / 3;
  Index fewest = 1;
  for (Index most = turns - 1; fewest < most;) {
    const Index middle = (fewest + most) / 2;
    if (prompt_size(middle, text) <= target) {
      most = middle;
    } else {
      fewest = middle + 1;
    }
  }
  return fewest;
}

Generation Chat::send(std::string_view text, const TokenCallback& on_token,
                      const ProgressCallback& progress) {
  if (const std::size_t valid = text::valid_utf8_length(text); valid < text.size()) {
    throw ValueError(message("chat: byte ", valid + 1, " of the message is not UTF-8"));
  }
  const Index forgotten = turns_to_forget(text);
  std::vector<Message> messages = request(forgotten, text);

  GenerateOptions options = options_;
  if (progress) options.progress = progress;
  // The last token is not fed back, so it needs no position.
  options.max_tokens = std::min(options.max_tokens, context_ - prompt_size(forgotten, text) + 1);
  Generation answer = session_.generate(messages, on_token, options);
  if (answer.stop_reason == StopReason::kMaxTokens && options.max_tokens < options_.max_tokens) {
    answer.stop_reason = StopReason::kContextFull;
  }

  messages.push_back({"assistant", answer.text});
  messages_ = std::move(messages);
  forgotten_turns_ += forgotten;
  return answer;
}

void Chat::clear() {
  messages_.clear();
  forgotten_turns_ = 0;
}

}  // namespace nybble
