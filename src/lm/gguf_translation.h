#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "lm/config.h"
#include "nybble/options.h"

// What llama.cpp and transformers call the same things. The tables are read in both directions.
namespace nybble {

/// A tensor's names, without .weight or the like. # stands for the number of a layer or an expert.
/// Of the rows for one GGUF name, the first is the one that files are read by.
struct TensorNames {
  std::string_view gguf;
  std::string_view transformers;
};

struct SettingNames {
  enum class Kind : std::uint8_t { kSize, kNumber, kFlag };

  std::string_view gguf;  ///< After the architecture's name and a dot.
  std::string_view transformers;
  Kind kind = Kind::kSize;
  bool is_optional = false;  ///< In GGUF.
};

struct GgufArchitecture {
  std::string_view name;
  std::string_view model_type;
  /// A GGUF setting that a file has only if it is this model_type, where several share `name`.
  std::string_view sign;
  std::span<const TensorNames> tensors;
  std::span<const SettingNames> settings;
  std::span<const SettingNames> more_settings{};
  /// With kAdjacent, the file has the halves of each head of Q and K interleaved, row by row.
  RopePairing pairing = RopePairing::kHalves;

  /// Such as "llama.block_count".
  std::string key(std::string_view setting) const;

  /// Each gives nothing for a name that the architecture does not have.
  std::optional<std::string> transformers_name(std::string_view gguf_name) const;
  std::optional<std::string> gguf_name(std::string_view transformers_name) const;
};

/// That of a GGUF file's metadata, and that of a config.json.
/// @throws FormatError, listing the known ones, if there is none.
const GgufArchitecture& architecture_in_gguf(const Config& metadata);
const GgufArchitecture& architecture_for_gguf(const Config& config);

}  // namespace nybble
