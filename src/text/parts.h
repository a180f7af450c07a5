#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "text/added_tokens.h"
#include "text/bpe.h"
#include "text/chat_template.h"
#include "text/steps.h"

namespace nybble::text {

struct Steps {
  std::vector<Normalizer> normalizers;
  std::vector<PreTokenizer> pre_tokenizers;
  Decoder decoder;
};

/// A tokenizer as its files describe it.
struct TokenizerParts {
  AddedTokens added_tokens;
  Steps steps;
  Bpe model;
  std::vector<Token> prefix;  ///< What `add_special` puts before a text.
  std::vector<Token> suffix;  ///< What `add_special` puts after it.

  std::map<std::string, Token> roles;  ///< The ids of "bos_token" and its kin.
  std::vector<Token> end_tokens;       ///< May hold an id twice.
  ChatTemplate chat;
  std::filesystem::path file;  ///< The one with the vocabulary, for errors.
};

// Each reader throws IoError or FormatError naming the file.

/// Whatever `Tokenizer::load` takes.
TokenizerParts read_tokenizer(const std::filesystem::path& path);

TokenizerParts read_gguf_tokenizer(const std::filesystem::path& path);

// These read the one file of a folder that holds the vocabulary.

TokenizerParts read_tokenizer_json(const std::filesystem::path& path);
TokenizerParts read_sentencepiece_model(const std::filesystem::path& path);
/// Also reads the merges.txt beside it, and leaves the steps to the caller.
TokenizerParts read_vocab_json(const std::filesystem::path& path);

}  // namespace nybble::text
