#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "nybble/model.h"

namespace nybble {

/// A conversation with a model. Each turn computes only what differs from the one before. For one
/// thread at a time.
class Chat {
 public:
  /// `options` hold for every answer. `context` lowers the model's limit on tokens.
  ///
  /// @throws FormatError if the model has no chat template; ValueError for an option out of range,
  /// or `raw`; ShapeError if the system prompt leaves no room for a turn.
  explicit Chat(const Model& model, GenerateOptions options = {},
                std::optional<std::int64_t> context = {});

  /// Answers `text`, and remembers both. An answer that `on_token` stops is kept as far as it got.
  /// On an error, the conversation stays as it was.
  ///
  /// The answer has room for `max_tokens` or a quarter of the context, whichever is less. To make
  /// that room, the oldest turns are forgotten, but never the system prompt.
  ///
  /// @throws ShapeError if `text` would not fit even alone; ValueError if it is not UTF-8.
  Generation send(std::string_view text, const TokenCallback& on_token = {},
                  const ProgressCallback& progress = {});

  /// The turns that are remembered, as two messages each. The system prompt is not among them.
  const std::vector<Message>& messages() const { return messages_; }
  /// How many turns have been forgotten to make room, since the start or `clear`.
  std::int64_t forgotten_turns() const { return forgotten_turns_; }
  std::int64_t context() const { return context_; }

  /// Starts again, with the same system prompt.
  void clear();

 private:
  /// The most tokens that a prompt may have.
  std::int64_t budget() const;
  /// The messages without the first `turns` turns, and then `text`.
  std::vector<Message> request(std::int64_t turns, std::string_view text) const;
  std::int64_t prompt_size(std::int64_t turns, std::string_view text) const;
  std::int64_t turns_to_forget(std::string_view text) const;

  Tokenizer tokenizer_;
  Session session_;
  GenerateOptions options_;
  std::int64_t context_;
  std::vector<Message> messages_;
  std::int64_t forgotten_turns_ = 0;
};

}  // namespace nybble
