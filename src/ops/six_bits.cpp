#include "ops/six_bits.h"

#include "nybble/ops/arrange.h"
#include "nybble/ops/logic.h"
#include "ops/checks.h"

namespace nybble {
namespace {

// The members of each group of `size` consecutive values.
std::vector<Tensor> members(const Tensor& x, Index size) {
  return unstack(reshape(x, {x.size() / size, size}), 1);
}

Tensor rows_of_groups(const std::vector<Tensor>& members, Shape shape, Index groups) {
  shape.back() = groups * std::ssize(members);
  return reshape(stack(members, 1), shape);
}

}  // namespace

Tensor pack_six_bits(std::string_view op, const Tensor& codes) {
  if (const int largest = codes.size() > 0 ? max(codes).item<int>() : 0; largest >= 64) {
    throw FormatError(
        message(op, ": got code ", largest, "; FP6 has codes below 64, one to a byte"));
  }
  const Index groups = ceil_div(codes.shape(-1), 4);
  std::vector<Padding> paddings(codes.ndim());
  paddings.back().high = 4 * groups - codes.shape(-1);
  const std::vector<Tensor> c = members(pad(codes, paddings), 4);
  return rows_of_groups({c[0] | left_shift(c[1], 6), right_shift(c[1], 2) | left_shift(c[2], 4),
                         right_shift(c[2], 4) | left_shift(c[3], 2)},
                        codes.shape(), groups);
}

Tensor unpack_six_bits(const Tensor& bytes, Index columns) {
  const std::vector<Tensor> b = members(bytes, 3);
  const Tensor padded =
      rows_of_groups({b[0], right_shift(b[0], 6) | left_shift(b[1], 2),
                      right_shift(b[1], 4) | left_shift(b[2], 4), right_shift(b[2], 2)},
                     bytes.shape(), ceil_div(columns, 4));
  return slice(padded, -1, 0, columns) & 63;
}

}  // namespace nybble
