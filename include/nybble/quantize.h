#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "nybble/tensor.h"

// docs/formats.md defines every format and option.
namespace nybble {

/// What is left unset is as the format's origin has it. `Format::options` lists those that a format
/// takes; any other is a FormatError.
struct QuantizeOptions {
  /// FP8: round each scale up to a power of two.
  std::optional<bool> pow2;
  /// FP8: take a block's largest magnitude to be at least this.
  std::optional<float> eps;
  /// Per-tensor FP8: multiply by this, whatever the data, and store its inverse as the scale.
  std::optional<float> multiplier;
  /// Blockwise FP8: E4M3 or E5M2.
  std::optional<Element> element;
  /// MX.
  std::optional<ScaleRule> rule;
  /// NVFP4: keep a columnwise copy, and apply `hadamard_transform` to that copy alone.
  bool hadamard = false;
  /// NVFP4: round at random, without bias.
  bool stochastic = false;
  /// For `stochastic`. Without one, each call draws one from `default_rng`.
  std::optional<std::uint64_t> seed;
  /// Integers: fit each scale by least squares, as ccv does.
  bool refine = false;
  /// Palettes, blockwise FP8 and integers.
  std::optional<BlockShape> block;
  /// How much the error of each value counts. Broadcasts to `x`, so [K] weighs columns. It implies
  /// `search`.
  std::optional<Tensor> importance;
  /// Also keep the quantized transpose, as `Tensor::columnwise`.
  bool columnwise = false;
  /// Try several scales for each block, and keep the one with the least squared error.
  bool search = false;
  /// [K, K]: the sum or mean of the outer products of the inputs that `x` [..., K] will multiply.
  /// The error of those products is then minimized, with each rounding making up for the ones
  /// before it (GPTQ). It implies `search`, and takes the place of `importance`.
  std::optional<Tensor> input_moments;
};

/// Rounds `x` to `format` along its last axis. The result is a tensor like any other, with the
/// shape and dtype of `x`; its codes and scales are those that the format's origin gives.
///
/// @throws DTypeError unless `x` is floating point.
/// @throws ShapeError if `x` is a scalar and the format needs rows, or a GGUF type's block does not
/// divide its rows.
/// @throws FormatError if `x` has a value that the format cannot hold, such as infinity in int8.
Tensor quantize(const Tensor& x, Format format, const QuantizeOptions& options = {});

/// The exact values of a quantized tensor, in `dtype` or else its own. Any other tensor is cast.
Tensor dequantize(const Tensor& x, std::optional<DType> dtype = {});

struct RequantizeOptions {
  /// One value on the target's device. If it is 1, the target stays as it is.
  std::optional<Tensor> skip;
  /// Per-tensor FP8: one value to multiply by, in place of scaling from the data.
  std::optional<Tensor> multiplier;
};

/// Quantizes `x` into the storage of `target`, with the options that `target` was made with, by the
/// rules of nybble/ops/in_place.h. Nothing is recorded.
///
/// @throws FormatError unless `target` is quantized; ContextError if either tensor is tracked.
void requantize(const Tensor& target, const Tensor& x, const RequantizeOptions& options = {});

struct FromCodesOptions {
  /// Needed unless the format keeps its scales among the codes.
  std::optional<Tensor> scales;
  /// The dtype that the tensor dequantizes to, and that of a palette's entries.
  DType dtype = DType::kFloat32;
  /// One value that every scale is multiplied by, or divided by. At most one of these three.
  std::optional<Tensor> tensor_scale;
  std::optional<Tensor> tensor_divisor;
  /// NVFP4: TransformerEngine's form of the tensor scale, as `Tensor::amax` gives it.
  std::optional<Tensor> amax;
  /// As in QuantizeOptions.
  std::optional<BlockShape> block;
  std::optional<Element> element;
  /// Integers: one for each scale, subtracted from the codes' values before scaling.
  std::optional<Tensor> zero_points;
};

/// Makes a quantized tensor from what `Tensor::codes`, `Tensor::scales` and the like give.
/// Contiguous codes are shared, not copied, and may have any shape with the right number of bytes.
///
/// @throws FormatError if a part is missing, is not the format's, or does not fit `shape`.
Tensor from_codes(Format format, const Shape& shape, const Tensor& codes,
                  const FromCodesOptions& options = {});

/// The matrix `w`, or the experts' matrices [E, N, K], laid out for fast products. Nothing is lost:
/// every operation takes the result, and gives the same bits as for `w`.
///
/// @throws ShapeError unless `w` has two or three axes.
/// @throws DTypeError unless it is quantized, float32, float16 or bfloat16.
Tensor pack(const Tensor& w);

/// Why `device` cannot hold tensors in `format`, or nothing if it can.
std::optional<std::string> why_unavailable(Format format, Device device = {});

/// NVFP4's random Hadamard transform of each 16 values along the last axis, which is first padded
/// with zeros to a multiple of 16. It is orthogonal, so it cancels in a product of two operands
/// that both have it. The result is bfloat16.
Tensor hadamard_transform(const Tensor& x);

/// The nearest `element` to each value, without a scale, as one uint8 code each. Ties go to the
/// even code; E8M0 rounds up. A value past the largest gives the largest if `saturate`, and
/// otherwise NaN in E4M3 and infinity in E5M2.
///
/// @throws FormatError for NaN, or an overflow that may not saturate, where `element` has no code.
Tensor encode_elements(const Tensor& x, Element element, bool saturate = true);

/// The value of each uint8 code.
/// @throws FormatError if a code has more bits than `element`.
Tensor decode_elements(const Tensor& codes, Element element, DType dtype = DType::kFloat32);

}  // namespace nybble
