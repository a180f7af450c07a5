#pragma once

#include <string_view>

#include "backends/array.h"
#include "core/function_ref.h"
#include "nybble/tensor.h"

namespace nybble {

/// All that a quantized tensor stores, as untracked tensors. What it lacks is undefined.
struct Parts {
  Tensor codes;  ///< uint8, in `Encoding::code_shape`. Unlike `Tensor::codes`, FP6 takes 6 bits.
  Tensor scales;
  Tensor zero_points;
  Tensor tensor_scale;
  Tensor columnwise;  ///< Quantized.
};

/// The parts that are plain arrays.
inline constexpr Tensor Parts::* kArrayParts[] = {&Parts::codes, &Parts::scales,
                                                  &Parts::zero_points, &Parts::tensor_scale};

/// @throws FormatError, naming `op`, unless `q` is quantized.
const Encoding& encoding_of(std::string_view op, const Tensor& q);

/// Views of the storage of quantized `q`. The codes of a packed tensor are a read-only copy.
Parts parts_of(const Tensor& q);

/// The untracked tensor with those parts, which are shared if all are contiguous and of the stored
/// dtype. Everything is checked, so the arguments may come from a file.
///
/// @throws FormatError, ShapeError, DTypeError or DeviceError, naming `op`.
Tensor assemble(std::string_view op, const Encoding& encoding, const Shape& shape, DType dtype,
                const Parts& parts);

/// `function` of each part that there is.
Parts map_parts(const Parts& parts, FunctionRef<Tensor(const Tensor&)> function);

/// `parts` with copies of all but the codes. A tensor whose codes are its own must have these too,
/// or a write to one tensor would change the scales, but not the codes, of another.
Parts with_own_scales(Parts parts);

/// Marks a quantized view as one that cannot be written without changing values outside it.
void entangle(Array& array);

}  // namespace nybble
