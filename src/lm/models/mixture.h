#pragma once

#include <string>
#include <vector>

#include "lm/network.h"

namespace nybble {

struct MixtureSettings {
  Index experts;
  Index chosen;     ///< For each token.
  Index width;      ///< Inside an expert.
  bool normalizes;  ///< Whether the shares of the chosen experts are scaled to sum to one.
};

/// A mixture of SwiGLU experts. What it gives for a token depends on no other token.
class Mixture {
 public:
  /// `layer` is the start of the names of a layer's tensors, whose states have `width` values.
  Mixture(Weights& weights, const std::string& layer, Index width, const MixtureSettings& settings);

  Tensor operator()(const Pass& pass, const Tensor& x) const;

 private:
  /// Of rows that are sorted by expert.
  Tensor run_experts(const Pass& pass, const Tensor& rows, const Tensor& counts) const;

  MixtureSettings settings_;
  Projections router_;
  std::vector<Experts> gate_up_;  ///< Both, or one with the rows of both.
  Experts down_;
};

}  // namespace nybble
