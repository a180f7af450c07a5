#pragma once

#include "ops/parts.h"
#include "support/compare.h"

namespace nybble::testing {

/// Whether two quantized tensors have the same encoding, and the same bits in every part.
inline AssertionResult same_storage(const Tensor& got, const Tensor& want) {
  if (!got.format()) return ::testing::AssertionFailure() << "the tensor is plain";
  if (got.shape() != want.shape() || encoding_of("got", got) != encoding_of("want", want)) {
    return ::testing::AssertionFailure() << "the shapes or encodings differ";
  }
  const Parts a = parts_of(got);
  const Parts b = parts_of(want);
  for (const auto part : kArrayParts) {
    if (!(b.*part).defined()) continue;
    if (AssertionResult same = same_bits(a.*part, b.*part); !same) return same;
  }
  if (a.columnwise.defined() != b.columnwise.defined()) {
    return ::testing::AssertionFailure() << "only one has a columnwise copy";
  }
  return b.columnwise.defined() ? same_storage(a.columnwise, b.columnwise)
                                : ::testing::AssertionSuccess();
}

}  // namespace nybble::testing
