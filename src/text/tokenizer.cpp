#include "nybble/tokenizer.h"

#include <algorithm>
#include <utility>

#include "core/message.h"
#include "nybble/error.h"
#include "text/pipeline.h"
#include "text/unicode.h"

namespace nybble {
namespace {

void sort_and_drop_repeats(std::vector<Token>& ids) {
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
}

}  // namespace

struct Tokenizer::Impl : text::Pipeline {
  using Pipeline::Pipeline;
};

Tokenizer Tokenizer::load(const std::filesystem::path& path) {
  text::TokenizerParts parts = text::read_tokenizer(path);
  sort_and_drop_repeats(parts.end_tokens);
  return Tokenizer(std::make_shared<const Impl>(std::move(parts)));
}

std::vector<Token> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  if (const std::size_t valid = text::valid_utf8_length(text); valid < text.size()) {
    throw ValueError(message("encode: the text is not UTF-8 at byte ", valid));
  }
  std::vector<Token> ids =
      impl_->encode(text, options.parse_special ? text::Specials::kAll : text::Specials::kNone);
  if (options.add_special) {
    const text::TokenizerParts& parts = impl_->parts();
    ids.insert(ids.begin(), parts.prefix.begin(), parts.prefix.end());
    ids.insert(ids.end(), parts.suffix.begin(), parts.suffix.end());
  }
  return ids;
}

std::string Tokenizer::decode(std::span<const Token> ids, const DecodeOptions& options) const {
  TextStream stream(*this, options);
  std::string text;
  for (const Token id : ids) text += stream.push(id);
  return text + stream.finish();
}

bool Tokenizer::has_chat_template() const { return !impl_->parts().chat.source.empty(); }

std::string Tokenizer::apply_chat_template(const std::vector<Message>& messages,
                                           const ChatTemplateOptions& options) const {
  return text::render_chat(impl_->parts().chat, messages, options);
}

std::vector<Token> Tokenizer::encode_chat(const std::vector<Message>& messages,
                                          const ChatTemplateOptions& options) const {
  if (options.parse_special) return encode(apply_chat_template(messages, options));
  const auto hide = [this](std::string_view given) { return impl_->disguised(given); };
  const std::string text = text::render_chat(impl_->parts().chat, messages, options, hide);
  return impl_->encode(text, text::Specials::kUndisguised);
}

std::int64_t Tokenizer::vocabulary_size() const { return std::ssize(impl_->entries()); }

const std::vector<Token>& Tokenizer::end_tokens() const { return impl_->parts().end_tokens; }

std::string TextStream::push(Token id) {
  const std::int64_t size = tokenizer_.vocabulary_size();
  if (id < 0 || id >= size) {
    throw IndexError(message("decode: got token id ", id, "; expected 0 to ", size - 1));
  }
  const text::Pipeline::Entry& entry = tokenizer_.impl_->entries()[id];
  if (entry.special && options_.skip_special) return "";
  std::string_view bytes = entry.bytes;
  const bool is_first = !has_started_ && !options_.continuation;
  has_started_ = has_started_ || !bytes.empty();
  if (is_first && tokenizer_.impl_->parts().steps.decoder.drops_first_space &&
      bytes.starts_with(' ')) {
    bytes.remove_prefix(1);
  }
  pending_ += bytes;
  return text::take_whole_characters(pending_);
}

std::string TextStream::finish() {
  return std::string(std::exchange(pending_, "").empty() ? "" : text::kReplacementCharacter);
}

}  // namespace nybble
