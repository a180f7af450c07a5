#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "lm/measure/windows.h"
#include "lm/outline.h"

namespace nybble {

/// How much a model's predictions suffer from an error e [tokens, N] in one matrix's products: the
/// KL divergence, in nats a token, is about the sum of tokens[t] * rows[n] * e[t, n]^2.
///
/// That is the diagonal of the Fisher information, factored so that it is small. An error that all
/// tokens share adds up in attention, so the mean m[n] counts apart: shared * rows[n] * m[n]^2.
struct Sensitivity {
  Tensor tokens;
  Tensor rows;
  Tensor shared{};
};

struct Sensitivities {
  /// For each matrix of each weight that multiplies.
  std::map<const StoredWeight*, std::vector<Sensitivity>> products;
  /// The same for the embedding's lookups, as products with one-hot inputs: `tokens` [vocabulary]
  /// weighs the error of its rows, and `rows` [width] that of its columns.
  Sensitivity lookups;
};

/// Differentiates the likelihood of tokens drawn from the model's own predictions on `windows`. It
/// holds each layer's input, and the weights and activations of one layer.
Sensitivities measure_sensitivities(const Outline& model, std::span<const Window> windows,
                                    std::uint64_t seed, const ProgressCallback& progress);

}  // namespace nybble
