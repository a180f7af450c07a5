#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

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

struct Architecture {
  using Loader = std::unique_ptr<Network>(const Architecture& architecture,
                                          const Checkpoint& checkpoint, Weights& weights);

  std::string_view model_type;
  Loader* loader;
  /// A JSON object: what transformers takes a setting to be that a config does not mention.
  std::string_view defaults;
  DecoderTraits traits{};

  std::unique_ptr<Network> load(const Checkpoint& checkpoint, Weights& weights) const;
};

/// @throws FormatError, listing the known ones, unless model_type names one.
const Architecture& find_architecture(const Config& config);

Architecture::Loader load_decoder;
Architecture::Loader load_gpt2;

}  // namespace nybble
