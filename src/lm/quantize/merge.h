#pragma once

#include <filesystem>
#include <map>

#include "lm/adapter.h"
#include "lm/outline.h"

namespace nybble {

/// Adds an adapter to a model's weights, and measures how much of it their rounding keeps.
class Merge {
 public:
  /// From now on, `model` reads its weights with the adapter in them.
  Merge(Outline& model, const std::filesystem::path& folder);

  /// `rounded` is what `round_weight` made of the other arguments.
  void note(const StoredWeight& weight, const WeightType& type, bool search,
            std::span<const Tensor> moments, const std::vector<Tensor>& rounded);

  /// How far the rounded weights moved along the adapter's change, as a share of that change.
  double survival() const { return size_ > 0 ? kept_ / size_ : 1; }

 private:
  struct Change {
    StoredWeight before;
    LowRank factors;
  };

  std::map<const StoredWeight*, Change> changes_;
  double kept_ = 0;
  double size_ = 0;
};

}  // namespace nybble
