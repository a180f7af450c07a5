#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "lm/checkpoint.h"

// What llama.cpp and transformers call the same things. The tables are read in both directions.
namespace nybble {

class GgufSettingsReader;
struct GgufSettings;

/// A tensor's names, without .weight or the like. # stands for the number of a layer or an expert.
/// Of the rows for one GGUF name, the first is the one that files are read by.
struct TensorNames {
  std::string_view gguf;
  std::string_view transformers;
};

enum class SettingKind : std::uint8_t { kSize, kNumber, kFlag };

struct SettingNames {
  std::string_view gguf;  ///< After the architecture's name and a dot.
  std::string_view transformers;
  SettingKind kind = SettingKind::kSize;
  bool is_optional = false;  ///< In GGUF.
};

/// How GGUF holds one kind of network, whichever family it is of.
struct GgufDialect {
  std::span<const TensorNames> tensors;
  std::span<const SettingNames> settings;
  /// For reading: adds to `config`, which has the tables' settings, what llama.cpp takes for
  /// granted or reads off the tensors.
  void (*complete)(nlohmann::ordered_json& config, GgufSettingsReader& reader,
                   UnreadTensors& tensors);
  /// For writing: fills `settings`, and refuses what llama.cpp would not honour.
  void (*describe)(const Checkpoint& checkpoint, GgufSettings& settings);

  /// Each gives nothing for a name that the tables do not have.
  std::optional<std::string> transformers_name(std::string_view gguf_name) const;
  std::optional<std::string> gguf_name(std::string_view transformers_name) const;
};

/// What llama.cpp makes of one family.
struct GgufTraits {
  std::string_view name{};  ///< Empty if it does not know the family.
  /// A setting that a file has only if it is of this family, where several share `name`.
  std::string_view sign{};
  std::span<const SettingNames> settings{};  ///< Beyond those of its dialect.
  /// With kAdjacent, the file has the halves of each head of Q and K interleaved, row by row.
  RopePairing pairing = RopePairing::kHalves;
  bool applies_rope_divisors = false;
  bool applies_output_bias = false;    ///< Of attention.
  bool applies_tensor_scales = false;  ///< NVFP4's, to every product of a layer and to no bias.

  /// Such as "llama.block_count".
  std::string key(std::string_view setting) const;
};

}  // namespace nybble
