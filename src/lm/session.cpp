#include <algorithm>
#include <chrono>

#include "core/message.h"
#include "core/progress.h"
#include "lm/prompt.h"
#include "lm/sampler.h"
#include "lm/sequence.h"
#include "lm/stop_strings.h"
#include "nybble/ops/shape.h"

namespace nybble {
namespace {

using Clock = std::chrono::steady_clock;

double per_second(Index count, Clock::time_point start) {
  return static_cast<double>(count) / std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace

std::string_view name(StopReason reason) {
  constexpr std::string_view kNames[] = {"end_token", "max_tokens", "context_full", "cancelled",
                                         "stop_string"};
  return kNames[static_cast<std::size_t>(reason)];
}

struct Session::State {
  Model model;
  Sequence sequence;
};

Session::Session(Model model) {
  Sequence sequence(*model.impl_);
  state_ = std::make_unique<State>(State{std::move(model), std::move(sequence)});
}

Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

const std::vector<Token>& Session::tokens() const { return state_->sequence.tokens(); }

void Session::truncate(Index size) { state_->sequence.truncate(size); }

Tensor Session::feed(std::span<const Token> ids, std::optional<Index> batch,
                     const ProgressCallback& progress) {
  if (ids.empty()) throw ShapeError("feed: got no tokens; expected at least one");
  Tensor logits;
  state_->sequence.append(ids, batch, 1, [&](const Tensor& states, Index done) {
    report(progress, {"Reading the prompt", done, std::ssize(ids)});
    // Within `append`, so that a failure here too leaves the sequence as it was.
    if (done == std::ssize(ids)) logits = reshape(state_->sequence.logits(states), {-1});
  });
  return logits;
}

Generation Session::generate(std::string_view prompt, const TokenCallback& on_token,
                             const GenerateOptions& options) {
  const Tokenizer& tokenizer = state_->model.tokenizer();
  if (options.raw || !tokenizer.has_chat_template()) {
    if (options.system || !options.variables.empty()) {
      throw ValueError(
          message("generate: a system prompt or a variable needs the chat template, but ",
                  options.raw ? "raw turns that off" : "this model has none"));
    }
    return complete(tokenizer.encode(prompt, {.add_special = true}), /*is_raw=*/true, on_token,
                    options);
  }
  return generate(std::vector<Message>{{"user", std::string(prompt)}}, on_token, options);
}

Generation Session::generate(const std::vector<Message>& messages, const TokenCallback& on_token,
                             const GenerateOptions& options) {
  if (options.raw) throw ValueError("generate: got raw; messages always use the chat template");
  const Tokenizer& tokenizer = state_->model.tokenizer();
  return complete(chat_prompt(tokenizer, messages, options), /*is_raw=*/false, on_token, options);
}

Generation Session::complete(std::vector<Token> prompt, bool is_raw, const TokenCallback& on_token,
                             const GenerateOptions& options) {
  const Model::Impl& model = *state_->model.impl_;
  check_options(options);
  if (prompt.empty())
    throw ShapeError("generate: the prompt is empty; expected at least one token");
  state_->sequence.check_fits(std::ssize(prompt));

  // The last token always runs, for its logits.
  const auto fresh =
      std::mismatch(prompt.begin(), prompt.end() - 1, tokens().begin(), tokens().end()).first;
  truncate(fresh - prompt.begin());
  Generation result;
  result.reused_tokens = fresh - prompt.begin();
  Clock::time_point start = Clock::now();
  Tensor logits = feed({fresh, prompt.end()}, options.batch, options.progress);
  result.prompt_tokens_per_second = per_second(prompt.end() - fresh, start);
  result.prompt_tokens = std::move(prompt);

  Sampler sampler(options);
  StopStrings stops(options.stop);
  TextStream stream(*model.tokenizer, {.continuation = is_raw});
  const auto emit = [&](const std::string& text) {
    result.text += text;
    return text.empty() || !on_token || on_token(text);
  };
  // Takes a token, and says why to stop there, if at all.
  const auto accept = [&](Token token) -> std::optional<StopReason> {
    result.tokens.push_back(token);
    if (std::ranges::count(model.end_tokens, token) > 0) return StopReason::kEndToken;
    // An embedding may be padded with ids that have no text.
    if (token < model.tokenizer->vocabulary_size() && !emit(stops.push(stream.push(token))))
      return StopReason::kCancelled;
    if (stops.found()) return StopReason::kStopString;
    if (std::ssize(result.tokens) == options.max_tokens) return StopReason::kMaxTokens;
    if (std::ssize(tokens()) == model.info.context_length) return StopReason::kContextFull;
    return std::nullopt;
  };

  start = Clock::now();
  while (options.max_tokens > 0) {
    std::vector<float> scores = logits.to_vector<float>();
    sampler.penalize(scores, tokens());
    const Token token = sampler.sample(scores);
    if (const std::optional<StopReason> stop = accept(token)) {
      result.stop_reason = *stop;
      break;
    }
    logits = feed({&token, 1});
    result.generate_tokens_per_second = per_second(std::ssize(result.tokens), start);
  }
  if (result.stop_reason != StopReason::kCancelled && !stops.found()) {
    const std::string last = stops.push(stream.finish());
    emit(last + stops.finish());
  }
  return result;
}

}  // namespace nybble
