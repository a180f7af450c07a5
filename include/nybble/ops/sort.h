#pragma once

#include <cstdint>
#include <optional>

#include "nybble/tensor.h"

// Operations on the order of real values; a complex operand is a DTypeError. Indices are int64.
namespace nybble {

/// Where the first largest value is along `axis`, or by default in the flattened tensor. NaN wins.
/// @throws ShapeError if that axis is empty.
Tensor argmax(const Tensor& x, std::optional<std::int64_t> axis = {}, bool keepdims = false);
Tensor argmin(const Tensor& x, std::optional<std::int64_t> axis = {}, bool keepdims = false);

/// Equal values keep their order in both directions. NaN counts as the largest value: it comes
/// last, or first if `descending`.
Tensor sort(const Tensor& x, std::int64_t axis = -1, bool descending = false);
Tensor argsort(const Tensor& x, std::int64_t axis = -1, bool descending = false);

struct TopK {
  Tensor values;
  Tensor indices;
};

/// The first `k` of a descending sort, or of an ascending one unless `largest`.
/// @throws ShapeError unless `k` is from 0 to the size of the axis.
TopK topk(const Tensor& x, std::int64_t k, std::int64_t axis = -1, bool largest = true);

}  // namespace nybble
