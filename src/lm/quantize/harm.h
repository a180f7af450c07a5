#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "lm/measure/windows.h"
#include "lm/outline.h"

namespace nybble {

template <class T>
using ByWeight = std::map<const StoredWeight*, T>;

struct HarmOptions {
  /// What error-compensated rounding is fitted to. If empty, it is not used.
  std::span<const Window> fitted;
  /// What the harm is measured on.
  std::span<const Window> judged;
  bool search = true;
  std::uint64_t seed = 0;
};

/// For each weight and each of its `candidates`, an estimate of the KL divergence, in nats a token,
/// that rounding it alone would cause. While they are small, such divergences add up.
ByWeight<std::vector<double>> estimate_harm(const Outline& model,
                                            const ByWeight<std::vector<WeightType>>& candidates,
                                            const HarmOptions& options,
                                            const ProgressCallback& progress);

}  // namespace nybble
