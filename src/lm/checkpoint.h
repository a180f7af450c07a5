#pragma once

#include <filesystem>

#include "io/stored_tensor.h"
#include "lm/config.h"
#include "nybble/options.h"

namespace nybble {

/// A model's files, with settings and tensors under the names that transformers gives them.
struct Checkpoint {
  Config config;
  UnreadTensors tensors;
  /// llama.cpp reorders the rows of Q and K so that adjacent values turn together.
  RopePairing pairing = RopePairing::kHalves;
  std::vector<std::string> notices{};  ///< For ModelInfo.
};

/// Opens a Hugging Face folder or a GGUF file.
Checkpoint open_checkpoint(const std::filesystem::path& path);

/// What each RoPE frequency is divided by; the only form in which GGUF stores llama3 scaling.
inline constexpr std::string_view kRopeDivisors = "rope_freqs.weight";

}  // namespace nybble
