#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "nybble/options.h"
#include "nybble/tensor.h"

// The fused operations that neural networks are made of. All compute in at least float32.
namespace nybble {

/// max(x, 0), with a gradient of zero at zero.
Tensor relu(const Tensor& x);

/// 1 / (1 + exp(-x)).
Tensor sigmoid(const Tensor& x);

/// x * sigmoid(x).
Tensor silu(const Tensor& x);

enum class GeluForm : std::uint8_t {
  kExact,
  kTanh,  ///< The approximation that GPT-2 was trained with.
};

/// x times the normal distribution function of x.
Tensor gelu(const Tensor& x, GeluForm form = GeluForm::kExact);

/// silu(gate) * up.
Tensor swiglu(const Tensor& gate, const Tensor& up);

/// exp(x), scaled to sum to one along `axis`.
Tensor softmax(const Tensor& x, std::int64_t axis = -1);

/// log(softmax(x)), without underflow.
Tensor log_softmax(const Tensor& x, std::int64_t axis = -1);

/// Divides each row of `x` by its root mean square, then scales by `weight`.
///
/// `x` is [..., n] and `weight` is [n]; `eps` is added under the root. The result has the shape
/// and dtype of `x`.
///
/// @throws ShapeError if `x` is a scalar or `weight` is not [n].
Tensor rms_norm(const Tensor& x, const std::optional<Tensor>& weight = {}, double eps = 1e-5);

/// As `rms_norm`, but subtracts each row's mean first and adds `bias` last.
Tensor layer_norm(const Tensor& x, const std::optional<Tensor>& weight = {},
                  const std::optional<Tensor>& bias = {}, double eps = 1e-5);

/// The rows of `table` [V, D] that integer `ids` [...] name, as [..., D] in `dtype` or else the
/// table's own. Only those rows of a quantized or packed table are decoded.
///
/// @throws IndexError for an id outside [0, V).
Tensor embedding(const Tensor& table, const Tensor& ids, std::optional<DType> dtype = {});

struct RopeOptions {
  double base = 10000;
  /// How many leading values of each head turn. The default is all of them.
  std::optional<std::int64_t> dims;
  RopePairing pairing = RopePairing::kAdjacent;
  /// Pair i turns by position * base^(-2i / frequency_dims). The default is `dims`.
  std::optional<std::int64_t> frequency_dims;
};

/// Rotary position embedding of `x` [..., S, H, D] at integer `positions` [S].
Tensor rope(const Tensor& x, const Tensor& positions, const RopeOptions& options = {});

/// The cosines and sines [S, pairs] that RoPE turns by. A model computes them once for all its
/// layers.
struct RopeAngles {
  Tensor cos;
  Tensor sin;
};

/// base^(-2i / dims) for each pair i of `dims` values.
std::vector<double> rope_frequencies(std::int64_t dims, double base);

/// The angles positions[s] * frequencies[i], which are computed in float64.
RopeAngles rope_angles(const Tensor& positions, const std::vector<double>& frequencies,
                       DType dtype = DType::kFloat32);

/// Turns the first pairs of each head of `x` [..., S, H, D] by `angles`.
Tensor rope(const Tensor& x, const RopeAngles& angles, RopePairing pairing);

}  // namespace nybble
