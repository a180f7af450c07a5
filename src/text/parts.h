#pragma once

#include <filesystem>
#include <vector>

#include "text/added_tokens.h"
#include "text/bpe.h"
#include "text/chat_template.h"
#include "text/steps.h"

namespace nybble::text {

/// A tokenizer as its files describe it, in the order that text passes through.
struct TokenizerParts {
  std::vector<AddedToken> added_tokens;
  std::vector<Normalizer> normalizers;
  std::vector<PreTokenizer> pre_tokenizers;
  Bpe model;
  std::vector<Token> prefix;  ///< What `add_special` puts before a text.
  std::vector<Token> suffix;  ///< What `add_special` puts after it.
  Decoder decoder;

  std::vector<Token> end_tokens;  ///< May hold an id twice.
  ChatTemplate chat;
};

// Each reader throws IoError or FormatError naming the file.

TokenizerParts read_tokenizer_json(const std::filesystem::path& path);
TokenizerParts read_gguf_tokenizer(const std::filesystem::path& path);

/// Adds what the files beside a tokenizer.json say: the chat template and the special tokens.
void read_tokenizer_config(const std::filesystem::path& folder, TokenizerParts& parts);

}  // namespace nybble::text
