#pragma once

#include <span>
#include <vector>

#include "lm/stored_weight.h"

namespace nybble {

/// `matrix` as `type`, with the least error that is on offer: in its products, if `moments` is
/// defined, or else in its values, if `search`. Otherwise by the format's own rule. One of
/// GGUF's block types is not rounded to itself again.
Tensor round_matrix(const Tensor& matrix, const WeightType& type, bool search,
                    const Tensor& moments = {});

/// The same for each matrix of `weight`. `moments` has an entry for each, or none.
/// @throws FormatError, naming the weight, if the type cannot hold its values.
std::vector<Tensor> round_weight(const StoredWeight& weight, const WeightType& type, bool search,
                                 std::span<const Tensor> moments = {});

}  // namespace nybble
