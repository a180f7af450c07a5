#pragma once

#include <cstdint>

#include "nybble/tensor.h"

// For programs that manage a tensor's storage themselves, as a cache does.
namespace nybble {

/// How many elements from the first one of `x` the element at `position` lies, by its strides.
/// @throws ShapeError unless there is an index for each axis; IndexError unless 0 <= index < size.
std::int64_t element_offset(const Tensor& x, const Shape& position);

/// Copies `count` elements of `source`, in row-major order from `position`, to the start of
/// `target`, by the rules of nybble/ops/in_place.h.
///
/// @throws ShapeError unless `target` is contiguous; IndexError if either has too few elements.
void copy_elements(const Tensor& target, const Tensor& source, const Shape& position,
                   std::int64_t count);

/// A tensor that grows along axis 0 into space that was reserved for it, and so never moves.
class GrowingTensor {
 public:
  /// Zeros of `shape`, whose axis 0 may grow to the size `capacity`.
  /// @throws ShapeError for a scalar, or a capacity below the size of that axis.
  GrowingTensor(const Shape& shape, std::int64_t capacity, DType dtype = DType::kFloat32,
                Device device = {});
  GrowingTensor(GrowingTensor&&) = default;
  GrowingTensor& operator=(GrowingTensor&&) = default;

  /// A view of what it holds now.
  Tensor tensor() const;
  std::int64_t capacity() const { return storage_.shape(0); }

  /// Appends one item, which has the shape of the trailing axes, or several stacked on axis 0.
  /// If it raises, nothing has changed.
  ///
  /// @throws ShapeError if they have another shape or do not fit; ContextError if they are tracked.
  void append(const Tensor& items);

 private:
  Tensor storage_;
  std::int64_t length_ = 0;
};

}  // namespace nybble
