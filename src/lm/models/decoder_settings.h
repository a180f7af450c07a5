#pragma once

#include <optional>
#include <vector>

#include "lm/models/architectures.h"
#include "lm/models/mixture.h"

namespace nybble {

/// The decoder that a config describes.
class DecoderSettings {
 public:
  /// @throws FormatError naming a setting that cannot be honoured.
  DecoderSettings(const Architecture& architecture, const Config& given);

  /// How many positions a layer's attention sees, unless it sees all.
  std::optional<Index> window(Index layer) const;
  /// Nothing for a layer with a single MLP.
  std::optional<MixtureSettings> mixture(Index layer) const;

  Config config;  ///< With the family's defaults.
  Network::Sizes sizes;
  Index width;
  Index mlp_width;
  Index heads;
  Index key_heads;
  Index head_size;
  double eps;
  bool normalizes_heads;
  bool qkv_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;

 private:
  void read_biases(DecoderTraits::Biases kind);
  void read_windows(DecoderTraits::Windows kind);
  void read_mixtures(DecoderTraits::Mixtures kind);

  std::optional<Index> window_;
  Index first_window_layer_ = 0;
  std::vector<bool> listed_windows_;  ///< If there are any, they decide.
  std::optional<MixtureSettings> mixture_;
  Index mixture_step_ = 1;
  std::vector<Index> single_mlp_layers_;
};

}  // namespace nybble
