// The state stays on its device: no step here reads a value back.

#include "nybble/delayed_scaling.h"

#include <cmath>
#include <limits>

#include "formats/elements.h"
#include "formats/scales.h"
#include "nybble/ops/arrange.h"
#include "nybble/ops/creation.h"
#include "nybble/ops/in_place.h"
#include "nybble/ops/logic.h"
#include "nybble/ops/math.h"
#include "nybble/quantize.h"
#include "ops/checks.h"
#include "ops/encode.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

void require_range(std::string_view option, Index value, Index low, Index high) {
  if (value < low || value > high) {
    throw ValueError(
        message("DelayedScaling: got ", option, " ", value, "; expected ", low, " to ", high));
  }
}

void check_options(Format format, const DelayedScalingOptions& options) {
  if (format.spec().family != Family::kFp8 || format.block().rows != 0) {
    throw FormatError(message("DelayedScaling: got ", format, "; expected fp8_e4m3 or fp8_e5m2"));
  }
  require_range("history", options.history, 1, 1 << 24);
  require_range("margin", options.margin, 0, 64);
  scale_for_multiplier("DelayedScaling", options.multiplier);
}

}  // namespace

DelayedScaling::DelayedScaling(Format format, const DelayedScalingOptions& options)
    : format_(format), options_(options) {
  check_options(format, options);
  multiplier_ = full({1}, options.multiplier, DType::kFloat32, options.device);
  history_ = zeros({options.history}, DType::kFloat32, options.device);
}

DelayedScaling::DelayedScaling(Format format, const DelayedScalingOptions& options,
                               const Tensor& state)
    : format_(format), options_(options) {
  check_options(format, options);
  if (state.shape() != Shape{1 + options.history} || state.dtype() != DType::kFloat32) {
    throw ShapeError(message("DelayedScaling: got a state of ", state.dtype(), " ", state.shape(),
                             "; expected float32 [", 1 + options.history, "]"));
  }
  multiplier_ = slice(state, 0, 0, 1);
  history_ = slice(state, 0, 1, state.size());
}

Tensor DelayedScaling::amax() const { return slice(history_, 0, 0, 1); }

Tensor DelayedScaling::quantize(const Tensor& x, bool columnwise) {
  Tensor q = quantize_by(x, format_, multiplier_, columnwise);
  const ScopedRecording off(false);
  assign(amax(), maximum(amax(), peak_of(x)).detach());
  return q;
}

void DelayedScaling::requantize(const Tensor& target, const Tensor& x,
                                const std::optional<Tensor>& skip) {
  if (target.format() != format_) {
    throw FormatError(message("requantize: the target is not in ", format_, ", which this scales"));
  }
  nybble::requantize(target, x, {skip, multiplier_});
  const ScopedRecording off(false);
  const Tensor raised = maximum(amax(), peak_of(x));
  assign(amax(),
         skip ? where(single_value("requantize", "skip", *skip) == 1, amax(), raised) : raised);
}

void DelayedScaling::update() {
  const ScopedRecording off(false);
  const Tensor peak = options_.algorithm == AmaxAlgorithm::kMax ? max(history_, 0, true) : amax();
  const double top =
      std::ldexp(traits_of(format_.spec().element).largest, -static_cast<int>(options_.margin));
  const Tensor fitted = minimum(full_like(peak, top) / peak, std::numeric_limits<float>::max());
  const Tensor moved = roll(history_, -1);
  assign(slice(moved, 0, 0, 1), 0);

  const Tensor has_data = amax() != 0;
  assign(multiplier_, where(has_data & isfinite(peak), fitted, multiplier_));
  assign(history_, where(has_data, moved, history_));
}

}  // namespace nybble
