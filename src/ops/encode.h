#pragma once

#include <string_view>

#include "formats/encoding.h"
#include "nybble/tensor.h"

namespace nybble {

/// What quantizing takes beside the values and the encoding. Absent tensors are undefined.
struct EncodeInputs {
  Tensor multiplier;  ///< float32 [1]
  Tensor importance;  ///< float32, shaped like the values.
  Tensor seed;        ///< int64 [1]. Stochastic rounding otherwise draws one.
  Tensor peak;        ///< `peak_of` the values, if it is known already.
  bool columnwise = false;
};

/// `x` quantized, as an untracked tensor of `dtype`. The encoding has been checked.
Tensor encode(const Tensor& x, const Encoding& encoding, DType dtype, const EncodeInputs& inputs);

/// `quantize`, by a multiplier that stays on its device.
Tensor quantize_by(const Tensor& x, Format format, const Tensor& multiplier, bool columnwise);

/// The largest magnitude in `x`, as untracked float32 [1]; NaN if it holds one.
Tensor peak_of(const Tensor& x);

/// One value of an option, as untracked float32 [1].
/// @throws ShapeError, naming `op` and `option`, if there are more or none.
Tensor single_value(std::string_view op, std::string_view option, const Tensor& value);

}  // namespace nybble
