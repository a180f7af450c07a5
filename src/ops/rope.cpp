#include <algorithm>
#include <cmath>
#include <numbers>

#include "nybble/ops/layers.h"
#include "nybble/ops/math.h"
#include "ops/checks.h"
#include "ops/slices.h"

namespace nybble {
namespace {

Tensor decompose_rope(const Primitive& params, Tensors inputs) {
  const Tensor& x = inputs[0];
  const Index positions = inputs[1].shape(0);
  const Index pairs = inputs[1].shape(1);
  const Tensor cosine = reshape(inputs[1], {positions, 1, pairs});
  const Tensor sine = reshape(inputs[2], {positions, 1, pairs});

  const Index axis = x.ndim() - 1;
  const bool adjacent = std::get<primitive::Rope>(params).pairing == RopePairing::kAdjacent;
  const primitive::Slice first{axis, 0, adjacent ? 2 : 1};
  const primitive::Slice second{axis, adjacent ? std::min<Index>(pairs, 1) : pairs, first.step};
  const primitive::Slice rest{axis, 2 * pairs, 1};
  const Tensor a = slice_of_size(x, first, pairs);
  const Tensor b = slice_of_size(x, second, pairs);
  return unslice(a * cosine - b * sine, first, x.shape()) +
         unslice(b * cosine + a * sine, second, x.shape()) +
         unslice(slice_of_size(x, rest, x.shape(axis) - 2 * pairs), rest, x.shape());
}

Tensor turn_back(const Call& c, const Tensor& t) {
  return rope(t, {c.input(1), -c.input(2)}, c.params<primitive::Rope>().pairing);
}

const Op kRope{
    .name = "rope", .rules = {{{kSecond | kThird, turn_back}}}, .decomposition = decompose_rope};

void check_heads(const Tensor& x) {
  if (x.ndim() < 3)
    throw ShapeError(message("rope: got x ", x.shape(), "; expected [..., S, H, D]"));
  require_floating("rope", "x", x.dtype());
}

std::vector<double> frequencies(Index pairs, Index frequency_dims, double base) {
  if (!std::isfinite(base) || base <= 0 || pairs < 0 || (frequency_dims <= 0 && pairs > 0)) {
    throw ValueError(
        message("rope: got base ", base, " and ", frequency_dims, " dims; both must be positive"));
  }
  constexpr Index kMaxPairs = Index{1} << 24;
  if (pairs > kMaxPairs)
    throw ValueError(message("rope: got ", pairs, " pairs to turn; the limit is ", kMaxPairs));
  std::vector<double> result(static_cast<std::size_t>(pairs));
  for (std::size_t i = 0; i < result.size(); ++i) {
    result[i] = std::pow(base, -2 * static_cast<double>(i) / static_cast<double>(frequency_dims));
  }
  return result;
}

// A float32 product would be off by 0.01 at position 100,000. Without float64, an angle is counted
// in 2^-64 of a turn instead, so that whole turns drop out as the integer product wraps.
Tensor angles_of(const Tensor& positions, const std::vector<double>& frequencies) {
  const Device device = positions.device();
  if (device.holds(DType::kFloat64)) return positions * tensor(frequencies).to(device);
  constexpr double kTurn = 2 * std::numbers::pi;
  std::vector<Index> steps(frequencies.size());
  std::ranges::transform(frequencies, steps.begin(), [](double frequency) {
    const double turns = std::remainder(frequency / kTurn, 1);
    return static_cast<Index>(std::abs(turns) < 0.5 ? turns * 0x1p64 : -0x1p63);
  });
  return (positions * tensor(steps).to(device)).cast(DType::kFloat32) * (kTurn * 0x1p-64);
}

}  // namespace

std::vector<double> rope_frequencies(Index dims, double base) {
  return frequencies(dims / 2, dims, base);
}

RopeAngles rope_angles(const Tensor& positions, const std::vector<double>& frequencies,
                       DType dtype) {
  if (positions.ndim() != 1) {
    throw ShapeError(message("rope: got positions ", positions.shape(), "; expected [S]"));
  }
  require_integer("rope", "positions", positions.dtype());
  if (!std::ranges::all_of(frequencies, [](double rate) { return std::isfinite(rate); }))
    throw ValueError("rope: got a frequency that is not finite");
  const Tensor angles = angles_of(reshape(positions, {positions.size(), 1}), frequencies);
  return {cos(angles).cast(dtype), sin(angles).cast(dtype)};
}

Tensor rope(const Tensor& x, const RopeAngles& angles, RopePairing pairing) {
  check_heads(x);
  const Shape& table = angles.cos.shape();
  if (table.size() != 2 || table != angles.sin.shape() || table[0] != x.shape(-3) ||
      2 * table[1] > x.shape(-1)) {
    throw ShapeError(message("rope: got x ", x.shape(), " and angles ", table,
                             "; expected [..., S, H, D] and S positions of at most D / 2 pairs"));
  }
  const DType dtype = widened(x.dtype());
  return dispatch(kRope, primitive::Rope{pairing},
                  {dense(x, dtype), dense(angles.cos, dtype), dense(angles.sin, dtype)},
                  {x.shape(), dtype})
      .cast(x.dtype());
}

Tensor rope(const Tensor& x, const Tensor& positions, const RopeOptions& options) {
  check_heads(x);
  const Index dims = options.dims.value_or(x.shape(-1));
  if (dims < 0 || dims % 2 != 0 || dims > x.shape(-1)) {
    throw ShapeError(message("rope: cannot turn ", dims, " values of a head of ", x.shape(-1),
                             "; dims must be even and at most that"));
  }
  const std::vector<double> rates =
      frequencies(dims / 2, options.frequency_dims.value_or(dims), options.base);
  return rope(x, rope_angles(positions, rates, widened(x.dtype())), options.pairing);
}

}  // namespace nybble
