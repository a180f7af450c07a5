#include "nybble/ops/storage.h"

#include "nybble/ops/arrange.h"
#include "nybble/ops/creation.h"
#include "nybble/ops/in_place.h"
#include "ops/axes.h"
#include "tensor/launch.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

Index offset_by(std::string_view op, const Shape& shape, const Strides& strides,
                const Shape& position) {
  if (position.size() != shape.size()) {
    throw ShapeError(message(op, ": got position ", position, " for shape ", shape,
                             "; expected an index for each axis"));
  }
  Index offset = 0;
  for (Index axis = 0; axis < shape.size(); ++axis) {
    if (position[axis] < 0 || position[axis] >= shape[axis]) {
      throw IndexError(message(op, ": got position ", position, " for shape ", shape,
                               "; expected 0 <= index < size"));
    }
    offset += position[axis] * strides[axis];
  }
  return offset;
}

}  // namespace

Index element_offset(const Tensor& x, const Shape& position) {
  return offset_by("element_offset", x.shape(), x.strides(), position);
}

void copy_elements(const Tensor& target, const Tensor& source, const Shape& position, Index count) {
  if (!target.is_contiguous()) {
    throw ShapeError(message("copy_elements: got a target of shape ", target.shape(),
                             " and strides ", target.strides(), "; expected a contiguous one"));
  }
  const Index first =
      offset_by("copy_elements", source.shape(), row_major_strides(source.shape()), position);
  const Index limit = std::min(source.size() - first, target.size());
  if (count < 0 || count > limit) {
    throw IndexError(message("copy_elements: got ", count, " elements from ", position, " of ",
                             source.shape(), " for a target of ", target.shape(),
                             "; expected 0 to ", limit));
  }
  const Tensor values = slice(flatten(source), 0, first, first + count).cast(target.dtype());
  const std::vector<Tensor> parts = split(flatten(target), {count});
  if (will_record({target, values})) {
    assign(target, reshape(concatenate({values, parts[1]}), target.shape()));
  } else {
    assign(parts[0], values);
  }
}

GrowingTensor::GrowingTensor(const Shape& shape, Index capacity, DType dtype, Device device) {
  check_shape("GrowingTensor", shape);
  if (shape.empty() || capacity < shape[0]) {
    throw ShapeError(message("GrowingTensor: got shape ", shape, " and capacity ", capacity,
                             "; expected an axis 0 that is no larger than the capacity"));
  }
  Shape reserved = shape;
  reserved[0] = capacity;
  check_shape("GrowingTensor", reserved);
  storage_ = zeros(reserved, dtype, device);
  length_ = shape[0];
}

Tensor GrowingTensor::tensor() const { return slice(storage_, 0, 0, length_); }

void GrowingTensor::append(const Tensor& items) {
  const Shape item = sizes_between(storage_.shape(), 1, storage_.ndim());
  const Index count = items.ndim() == storage_.ndim() ? items.shape(0) : 1;
  if (items.shape() != item && items.shape() != joined({count}, item)) {
    throw ShapeError(message("append: got shape ", items.shape(), "; expected ", item,
                             ", or several of those on a leading axis"));
  }
  if (count > capacity() - length_) {
    throw ShapeError(message("append: got ", count, " items, but only ", capacity() - length_,
                             " of the capacity of ", capacity(), " is left"));
  }
  if (will_record({items})) {
    throw ContextError("append: has no derivative; detach the items, or use concatenate");
  }
  if (predates_compile(storage_)) {
    throw ContextError(
        "append: a graph cannot grow a tensor from outside it; append after the run");
  }
  assign(slice(storage_, 0, length_, length_ + count), items);
  length_ += count;
}

}  // namespace nybble
