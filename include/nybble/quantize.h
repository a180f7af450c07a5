#pragma once

#include <optional>

#include "nybble/tensor.h"

namespace nybble {

struct QuantizeOptions {
  /// For the integer formats: fit each scale by least squares, as ccv does.
  bool refine = false;
};

/// Rounds `x` to `format` along its last axis. The result is a tensor like any other, with the
/// shape and dtype of `x`; its codes and scales are those that the format's origin gives.
///
/// @throws DTypeError unless `x` is floating point.
/// @throws ShapeError if `x` is a scalar, or a GGUF type's block does not divide its rows.
/// @throws FormatError if `x` has a value that the format cannot hold, such as infinity.
Tensor quantize(const Tensor& x, Format format, const QuantizeOptions& options = {});

/// The exact values of a quantized tensor, in `dtype` or else its own. Any other tensor is cast.
Tensor dequantize(const Tensor& x, std::optional<DType> dtype = {});

struct FromCodesOptions {
  /// Needed unless the format keeps its scales among the codes.
  std::optional<Tensor> scales;
  /// The dtype that the tensor dequantizes to.
  DType dtype = DType::kFloat32;
};

/// Makes a quantized tensor from what `Tensor::codes` and `Tensor::scales` give. Contiguous codes
/// are shared, not copied, and may have any shape with the right number of bytes.
Tensor from_codes(Format format, const Shape& shape, const Tensor& codes,
                  const FromCodesOptions& options = {});

/// The matrix `w` laid out for fast products. Nothing is lost: every operation takes the result,
/// and gives the same bits as for `w`.
///
/// @throws ShapeError unless `w` is a matrix.
/// @throws DTypeError unless it is quantized, float32, float16 or bfloat16.
Tensor pack(const Tensor& w);

}  // namespace nybble
