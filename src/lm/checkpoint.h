#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "io/stored_tensor.h"
#include "lm/config.h"
#include "nybble/options.h"

namespace nybble {

/// Gives the name that a file has, or would have, for one of transformers' tensor names.
using NameInFile = std::function<std::string(const std::string& name)>;

/// A model's files, with settings and tensors under the names that transformers gives them.
struct Checkpoint {
  std::filesystem::path path;  ///< The folder, or a GGUF file. The tokenizer is there too.
  Config config;
  UnreadTensors tensors;
  /// llama.cpp reorders the rows of Q and K so that adjacent values turn together.
  RopePairing pairing = RopePairing::kHalves;
  std::vector<std::string> notices{};  ///< For ModelInfo.
  /// transformers stores the matrices of GPT-2's layers as [inputs, outputs], and llama.cpp as it
  /// does all others.
  bool has_conv1d = true;
  NameInFile name_in_file = std::identity{};
};

/// Opens a Hugging Face folder or a GGUF model, by any of its files or by their folder.
Checkpoint open_checkpoint(const std::filesystem::path& path);

/// What each RoPE frequency is divided by; the only form in which GGUF stores llama3 scaling.
inline constexpr std::string_view kRopeDivisors = "rope_freqs.weight";

}  // namespace nybble
