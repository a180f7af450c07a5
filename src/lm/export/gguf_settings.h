#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/gguf_metadata.h"
#include "lm/gguf_translation.h"
#include "lm/outline.h"

namespace nybble {

/// A model's settings as llama.cpp reads them.
struct GgufSettings {
  /// @throws FormatError naming a setting that llama.cpp would not honour.
  explicit GgufSettings(const Outline& model);

  const GgufArchitecture* architecture;
  GgufMetadata metadata;
  /// The tensor kRopeDivisors, if the scaling needs it.
  std::optional<Tensor> rope_divisors;
  /// The size of a head, if the rows of Q and K have to be interleaved.
  std::optional<Index> interleaved_head;
  std::vector<std::string> notices;
};

/// llama.cpp's number for the format or mix `label`, if it has one.
std::optional<std::uint32_t> gguf_file_type(std::string_view label);

}  // namespace nybble
