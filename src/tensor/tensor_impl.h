#pragma once

#include "backends/array.h"
#include "nybble/tensor.h"

namespace nybble {

class Capture;
struct Node;

/// Where a tracked tensor came from: one output of a recorded node.
struct Edge {
  std::shared_ptr<Node> node;
  std::size_t output = 0;
};

/// A number larger than any before it. It orders tensors and nodes by age.
std::uint64_t next_serial();

/// What the handles of one tensor share.
struct TensorImpl {
  explicit TensorImpl(Array values)
      : array(std::move(values)), recorded_version(array.buffer->recorded_version) {}

  Array array;
  Edge edge;  ///< Has no node unless the tensor is tracked.
  std::uint64_t serial = next_serial();
  std::uint64_t context = 0;  ///< 0 for none.
  /// The buffer's count when `edge` was last right. It falls behind when a tracked value is written
  /// through another tensor. Nothing for a detached tensor, which wants no history.
  std::optional<std::uint64_t> recorded_version;
  bool is_view = false;
  /// A view of a tracked tensor that was taken under NoGrad, and so is untracked by accident.
  bool hides_history = false;
};

constexpr bool is_differentiable(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

inline const Array& array_of(const Tensor& x) { return x.impl().array; }

/// A tensor to be allocated.
struct TensorSpec {
  Shape shape;
  DType dtype;
  const Encoding* encoding = nullptr;
  bool packed = false;
  /// In place of `encoding`: the array whose encoding and parts, all but the codes, it shares.
  const Array* like = nullptr;
};

/// Uninitialized, contiguous storage, or placeholders for it if a `capture` is given.
/// @throws ShapeError, naming `op`, or MemoryError.
Array allocate_array(std::string_view op, const TensorSpec& spec, Backend& backend,
                     Capture* capture = nullptr);

/// A tensor with no history.
Tensor wrap(Array array);

}  // namespace nybble
