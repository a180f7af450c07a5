#pragma once

#include <string_view>
#include <vector>

#include "core/integers.h"
#include "io/json_file.h"
#include "nybble/io.h"
#include "nybble/model.h"
#include "support/files.h"

namespace nybble::testing {

/// A random model of two layers, whose parts a test may change before loading it.
struct TinyModel {
  /// The tokenizer's 476 ids, and four that have no text.
  static constexpr Index kVocabulary = 480;
  static constexpr Index kContext = 640;

  /// `patch` is merged into the config before the tensors are made. Its model_type may be that of
  /// any family of the decoder.
  static TinyModel llama(std::string_view patch = "{}");
  static TinyModel gpt2();
  /// With four experts in each layer, of which a token takes two, and a window.
  static TinyModel mixtral();
  /// With a single MLP in its first layer, and five experts, three to a token, in its second.
  static TinyModel qwen3_moe(std::string_view patch = "{}");

  /// Writes a Hugging Face folder, whose tensors start `misalignment` bytes past a multiple of 8.
  void write(const TempFolder& folder, Index misalignment = 0) const;

  /// The files are gone when this returns.
  Model load(const ModelOptions& options = {}) const;

  Json config;
  TensorMap tensors;
};

std::vector<Token> random_tokens(Index count, std::uint64_t seed = 7);

}  // namespace nybble::testing
