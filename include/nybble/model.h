#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nybble/options.h"
#include "nybble/progress.h"
#include "nybble/tensor.h"
#include "nybble/tokenizer.h"

namespace nybble {

/// The names that `ModelOptions::format` takes: "f32", "f16", "bf16", every `Format`, and
/// llama.cpp's mixes, such as "q4_k_m".
std::vector<std::string> model_formats();

/// Receives a warning or a plan, as soon as it is known.
using NoticeCallback = std::function<void(std::string_view notice)>;

struct ModelOptions {
  /// What to convert the weight matrices to while loading. By default they stay as stored.
  std::optional<std::string> format;
  /// The default is int8 for the block formats in which that is faster, and float for the others.
  std::optional<Activations> activations;
  Device device;
  /// A folder with a LoRA adapter in PEFT's layout. It is applied beside the weights, not merged.
  std::optional<std::filesystem::path> adapter;
  /// The dtype of the KV cache: int8, float16 or float32.
  DType kv = DType::kFloat16;
  /// Hears about downloading and loading.
  ProgressCallback progress;
};

struct ModelInfo {
  std::string architecture;  ///< Such as "llama".
  std::int64_t context_length = 0;
  std::int64_t vocabulary_size = 0;
  std::int64_t parameters = 0;
  std::int64_t weight_bytes = 0;
  /// What was done otherwise than asked, such as another format for rows that do not fit a block.
  std::vector<std::string> notices;
};

/// A language model's weights. Immutable, cheap to copy and safe to share among threads.
class Model {
 public:
  /// Opens a Hugging Face folder, a hub name or a GGUF file.
  /// @throws IoError if it cannot be read; FormatError if it is corrupt or has a setting that
  /// nybble does not know.
  static Model load(std::string_view source, const ModelOptions& options = {});

  const ModelInfo& info() const;

  /// @throws IoError or FormatError if the model came without a tokenizer that can be read. All
  /// that takes ids works without one.
  const Tokenizer& tokenizer() const;

  /// The float32 logits [ids.size(), vocabulary] that follow each prefix of `ids`. `batch` is the
  /// number of tokens in a forward pass, and on the CPU changes no bit. The result is on the CPU,
  /// whatever the model's device.
  ///
  /// @throws ShapeError if `ids` is longer than the context; IndexError for an unknown id.
  Tensor logits(std::span<const Token> ids, std::optional<std::int64_t> batch = {},
                const ProgressCallback& progress = {}) const;

  struct Impl;
  explicit Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

 private:
  friend class Session;
  friend const Impl& impl_of(const Model& model) { return *model.impl_; }

  std::shared_ptr<const Impl> impl_;
};

struct GenerateOptions {
  /// Continues the prompt as it is, without the chat template. A model that has none always does.
  bool raw = false;
  std::int64_t max_tokens = 512;
  /// 0 always takes the likeliest token.
  double temperature = 0.8;
  /// Samples among this many likeliest tokens; 0 for all.
  std::int64_t top_k = 40;
  /// Of those, keeps the fewest that hold this share of their probability.
  double top_p = 0.95;
  /// After `top_p`, drops the tokens whose probability is below this share of the likeliest's.
  double min_p = 0;
  /// Before all else, divides the positive logits of recent tokens and multiplies the negative
  /// ones.
  double repeat_penalty = 1;
  /// How many of the last tokens are recent, the prompt's included; 0 for all.
  std::int64_t repeat_window = 64;
  /// The text ends before the first of these, and no part of that one is streamed.
  std::vector<std::string> stop;
  /// Opens the conversation. It needs the chat template.
  std::optional<std::string> system;
  /// For the chat template, such as {"enable_thinking", false}.
  std::map<std::string, TemplateValue> variables;
  /// Reads a special token's spelling in a message as that token. A raw prompt is always read so.
  bool parse_special = false;
  /// The default is a new one each time.
  std::optional<std::uint64_t> seed;
  /// Tokens in a forward pass over the prompt.
  std::optional<std::int64_t> batch;
  /// Hears about the reading of the prompt.
  ProgressCallback progress;
};

enum class StopReason : std::uint8_t {
  kEndToken,
  kMaxTokens,
  kContextFull,
  kCancelled,
  kStopString
};

/// "end_token", "max_tokens", "context_full", "cancelled" or "stop_string".
std::string_view name(StopReason reason);

struct Generation {
  std::string text;
  /// The new ids, with the end token if one was reached. `text` leaves out that, or a stop string.
  std::vector<Token> tokens;
  std::vector<Token> prompt_tokens;
  StopReason stop_reason = StopReason::kMaxTokens;
  /// Both count the tokens that went through the model, and are 0 if none did.
  double prompt_tokens_per_second = 0;
  double generate_tokens_per_second = 0;
  /// How many of `prompt_tokens` were in the KV cache already.
  std::int64_t reused_tokens = 0;
};

/// Receives the text as it grows, in whole UTF-8 characters. Returning false stops generation.
using TokenCallback = std::function<bool(std::string_view text)>;

/// One sequence being run through a model: its tokens and their KV cache. For one thread at a time.
class Session {
 public:
  explicit Session(Model model);
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  /// Answers `prompt`, or continues it. Calls are independent, except that a start which a prompt
  /// shares with the tokens before is not computed again.
  ///
  /// @throws ShapeError if the prompt is empty or longer than the context; ValueError for an option
  /// out of range.
  Generation generate(std::string_view prompt, const TokenCallback& on_token = {},
                      const GenerateOptions& options = {});

  /// Gives the assistant's next turn in a conversation.
  /// @throws ValueError for `raw`, since messages need the template.
  Generation generate(const std::vector<Message>& messages, const TokenCallback& on_token = {},
                      const GenerateOptions& options = {});

  /// Appends `ids` to the sequence, and returns the float32 logits [vocabulary] of the next token.
  /// On an error the sequence stays as it was.
  Tensor feed(std::span<const Token> ids, std::optional<std::int64_t> batch = {},
              const ProgressCallback& progress = {});

  /// The sequence so far.
  const std::vector<Token>& tokens() const;

  /// Forgets all but the first `size` tokens.
  void truncate(std::int64_t size);

 private:
  struct State;

  Generation complete(std::vector<Token> prompt, bool is_raw, const TokenCallback& on_token,
                      const GenerateOptions& options);

  std::unique_ptr<State> state_;
};

}  // namespace nybble
