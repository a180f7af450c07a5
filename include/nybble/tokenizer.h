#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace nybble {

using Token = std::int32_t;

/// One turn of a conversation.
struct Message {
  std::string role;  ///< "system", "user" or "assistant".
  std::string content;
};

struct EncodeOptions {
  /// Adds the tokens that the model expects around plain text, such as its first token.
  bool add_special = false;
  /// Reads the spelling of a special token, such as "</s>", as that token and not as plain text.
  bool parse_special = true;
};

struct DecodeOptions {
  /// Leaves out special tokens, such as the one that ends a turn.
  bool skip_special = false;
  /// The ids carry on an earlier text. SentencePiece starts every text with a space that decoding
  /// drops; in a continuation that space is a real one, and stays.
  bool continuation = false;
};

/// A value for a chat template to read.
using TemplateValue = std::variant<bool, std::int64_t, std::string>;

struct ChatTemplateOptions {
  /// Ends the text with the opening of the assistant's turn.
  bool add_generation_prompt = true;
  /// Further variables of the template, such as {"enable_thinking", false}.
  std::map<std::string, TemplateValue> variables;
  /// In `encode_chat`, the spelling of a special token in a message or variable becomes that token,
  /// as in transformers. If false it stays text, so that no message can end its turn or forge one.
  bool parse_special = true;
};

/// Turns text into token ids and back. Immutable, cheap to copy and safe to share among threads.
class Tokenizer {
 public:
  struct Impl;
  explicit Tokenizer(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  /// Reads a Hugging Face folder, a tokenizer.json, a tokenizer.model or a GGUF file.
  /// @throws IoError or FormatError naming the file.
  static Tokenizer load(const std::filesystem::path& path);

  /// @throws ValueError if `text` is not UTF-8.
  std::vector<Token> encode(std::string_view text, const EncodeOptions& options = {}) const;

  /// The text of `ids`. Bytes that are not UTF-8 become U+FFFD.
  /// @throws IndexError for an id outside the vocabulary.
  std::string decode(std::span<const Token> ids, const DecodeOptions& options = {}) const;

  bool has_chat_template() const;

  /// The conversation as the text that the model was trained on. It holds any special tokens
  /// already, so encode it without `add_special`.
  /// @throws FormatError if there is no template or it uses an unknown construct.
  /// @throws ValueError if the template rejects the conversation.
  std::string apply_chat_template(const std::vector<Message>& messages,
                                  const ChatTemplateOptions& options = {}) const;

  /// The ids of `apply_chat_template`'s text, so a first token that it writes is not added again.
  std::vector<Token> encode_chat(const std::vector<Message>& messages,
                                 const ChatTemplateOptions& options = {}) const;

  /// One more than the largest id. A model may pad its own vocabulary beyond this.
  std::int64_t vocabulary_size() const;

  /// The ids that end a text or a turn, gathered from all of the model's files, in rising order.
  const std::vector<Token>& end_tokens() const;

 private:
  friend class TextStream;
  std::shared_ptr<const Impl> impl_;
};

/// Decodes tokens as they come, holding back the bytes of an unfinished character.
class TextStream {
 public:
  explicit TextStream(Tokenizer tokenizer, const DecodeOptions& options = {})
      : tokenizer_(std::move(tokenizer)), options_(options) {}

  /// The whole characters that `id` completes; often none or one word.
  std::string push(Token id);
  /// Whatever is still held back, as U+FFFD.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  DecodeOptions options_;
  std::string pending_;
  bool has_started_ = false;
};

}  // namespace nybble
