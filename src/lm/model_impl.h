#pragma once

#include <exception>

#include "lm/adapter.h"
#include "nybble/model.h"

namespace nybble {

struct Model::Impl {
  std::string path;  ///< For errors.
  ModelInfo info;
  Device device;
  DType kv = DType::kFloat16;
  std::unique_ptr<Network> network;
  std::unique_ptr<Adapter> adapter;
  std::optional<Tokenizer> tokenizer;
  std::exception_ptr tokenizer_error;  ///< Raised when the tokenizer is asked for.
  std::vector<Index> end_tokens;

  /// `check_embedded`, if there is a tokenizer.
  void check_tokens(std::span<const Token> ids) const;
};

}  // namespace nybble
