#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "lm/gguf_translation.h"
#include "lm/network.h"

namespace nybble {

/// How a family departs from the plainest form of the decoder, and which settings it reads for it.
struct DecoderTraits {
  enum class Biases : std::uint8_t {
    kNone,
    kQkv,        ///< Always.
    kAttention,  ///< By attention_bias.
    kAll,        ///< By attention_bias and mlp_bias.
  };
  enum class Windows : std::uint8_t {
    kNone,
    kEveryLayer,    ///< By sliding_window.
    kListedLayers,  ///< By sliding_window and layer_types.
    kSwitched,      ///< As kEveryLayer, if use_sliding_window.
    kUpperLayers,   ///< As kSwitched, by layer_types or else from max_window_layers on.
  };
  enum class Mixtures : std::uint8_t {
    kNone,
    kEveryLayer,
    kChosenLayers,  ///< By decoder_sparse_step and mlp_only_layers, with a width of their own.
  };

  Biases biases = Biases::kNone;
  Windows windows = Windows::kNone;
  Mixtures mixtures = Mixtures::kNone;
  bool normalizes_heads = false;  ///< Of Q and K.
};

struct Architecture;

/// One kind of network, which a file of this folder defines. Several families may share it.
struct NetworkKind {
  std::unique_ptr<Network> (*load)(const Architecture& architecture, const Checkpoint& checkpoint,
                                   Weights& weights);
  /// Without one, its models are never GGUF, and a mix gives no layer's matrix more bits.
  const GgufDialect* gguf = nullptr;
};

/// A family of models.
struct Architecture {
  std::string_view model_type;
  const NetworkKind* kind;
  /// A JSON object: what transformers takes a setting to be that a config does not mention.
  std::string_view defaults;
  DecoderTraits traits{};
  GgufTraits gguf{};

  std::unique_ptr<Network> load(const Checkpoint& checkpoint, Weights& weights) const;

  /// Its dialect's, and then its own.
  std::vector<SettingNames> gguf_settings() const;
};

/// That of a config.json, and that of a GGUF file's metadata.
/// @throws FormatError, listing the known ones, if there is none.
const Architecture& find_architecture(const Config& config);
const Architecture& find_gguf_architecture(const Config& metadata);

}  // namespace nybble
