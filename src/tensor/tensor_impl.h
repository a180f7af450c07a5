#pragma once

#include "backends/array.h"
#include "nybble/tensor.h"

namespace nybble {

/// What the handles of one tensor share.
struct TensorImpl {
  Array array;
};

inline const Array& array_of(const Tensor& x) { return x.impl().array; }

/// A tensor to be allocated.
struct TensorSpec {
  Shape shape;
  DType dtype;
  const FormatSpec* format = nullptr;
  bool packed = false;
};

/// Uninitialized, contiguous storage.
/// @throws ShapeError, naming `op`, or MemoryError.
Array allocate_array(std::string_view op, const TensorSpec& spec, Backend& backend);

/// A tensor with no history.
Tensor wrap(Array array);

}  // namespace nybble
