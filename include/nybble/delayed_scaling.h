#pragma once

#include <cstdint>
#include <optional>

#include "nybble/tensor.h"

namespace nybble {

/// Which amax of its history DelayedScaling scales by.
enum class AmaxAlgorithm : std::uint8_t { kMax, kMostRecent };

struct DelayedScalingOptions {
  /// How many steps are remembered, up to 2^24.
  std::int64_t history = 1024;
  /// Leaves 2^margin of headroom, from 0 to 64.
  std::int64_t margin = 0;
  AmaxAlgorithm algorithm = AmaxAlgorithm::kMax;
  /// The multiplier until the first update.
  float multiplier = 1;
  Device device;
};

/// TransformerEngine's delayed scaling: per-tensor FP8 whose multiplier comes from the largest
/// magnitudes of earlier steps. Use one for each tensor of a training step.
class DelayedScaling {
 public:
  /// @throws FormatError unless `format` is per-tensor FP8; ValueError for an option out of range.
  explicit DelayedScaling(Format format = "fp8_e4m3", const DelayedScalingOptions& options = {});
  /// Works on `state` where it lies: float32, the multiplier and then the history.
  DelayedScaling(Format format, const DelayedScalingOptions& options, const Tensor& state);
  DelayedScaling(DelayedScaling&&) = default;
  DelayedScaling& operator=(DelayedScaling&&) = default;

  /// Quantizes with the multiplier held, so values may saturate, and notes the amax of `x`.
  Tensor quantize(const Tensor& x, bool columnwise = false);
  /// The same into `target`, as `requantize`. If `skip` is 1, the amax is not noted either.
  void requantize(const Tensor& target, const Tensor& x, const std::optional<Tensor>& skip = {});

  /// Ends a step: takes a new multiplier from the history, and moves the history on. Does nothing
  /// if the step saw only zeros. An amax that is not finite leaves the multiplier as it is.
  void update();

  Format format() const { return format_; }
  const DelayedScalingOptions& options() const { return options_; }

  /// The state, in float32, which changes in place. Save these two, and assign to them to resume.
  /// The history is this step's amax, then those of earlier steps from the oldest.
  const Tensor& multiplier() const { return multiplier_; }
  const Tensor& history() const { return history_; }
  /// This step's amax so far: a view of the history's first entry.
  Tensor amax() const;

 private:
  Format format_;
  DelayedScalingOptions options_;
  Tensor multiplier_;
  Tensor history_;
};

}  // namespace nybble
