#include "backends/webgpu/kernels/indexing.h"

#include <algorithm>
#include <array>

#include "backends/webgpu/arrays.h"
#include "backends/webgpu/dispatch.h"
#include "backends/webgpu/kernels/arithmetic.h"
#include "backends/webgpu/kernels/elementwise.h"
#include "backends/webgpu/kernels/movement.h"

namespace nybble::webgpu {
namespace {

// Describes `array` to indexing/places.wgsl, for `count` positions.
void describe_places(Dispatch& dispatch, const Array& array, const primitive::Gather& at,
                     Index count) {
  const auto add_axes = [&](std::string_view name, Index first, Index last) {
    const Shape sizes(array.shape.begin() + first, array.shape.begin() + last);
    dispatch.layout(name, sizes, {array.strides.begin() + first, array.strides.begin() + last});
    return element_count(sizes);
  };
  add_axes("outer_at", 0, at.axis);
  add_axes("indexed_at", at.axis, at.axis + at.rank);
  const Index inner_size = add_axes("inner_at", at.axis + at.rank, array.ndim());
  dispatch.param("inner_size", inner_size).param("slots", count);
}

}  // namespace

void run(const primitive::Nonzero& /*params*/, Arrays in, Arrays out) {
  constexpr Index kChunk = 32;  // As in indexing/flags.wgsl.
  const Array& mask = *in[0];
  const Index chunks = ceil_div(mask.size(), kChunk);
  const auto launch = [&](std::string_view shader, const Array* ends, const Array& y) {
    Dispatch(shader)
        .param("size", mask.size())
        .aligned_input("mask", &mask)
        .input("ends", ends)
        .output("y", &y)
        .run_each(chunks);
  };
  const Array counts = scratch(mask, {1, chunks, 1}, DType::kInt64);
  const Array ends = scratch(mask, counts.shape, DType::kInt64);
  launch("indexing/count_true.wgsl", nullptr, counts);
  run(primitive::Scan{primitive::BinaryOp::kAdd}, std::array{&counts}, std::array{&ends});
  launch("indexing/list_true.wgsl", &ends, *out[0]);
}

void run(const primitive::WrapIndices& params, Arrays in, Arrays out) {
  // The CPU's kernel words the error.
  if (first_outside(*in[0], -params.size, params.size)) run_on_host(params, in, out);
  Dispatch("indexing/wrap.wgsl")
      .long_param("size", params.size)
      .input("indices", in[0])
      .output("y", out[0])
      .run_each(out[0]->size());
}

void run(const primitive::Gather& params, Arrays in, Arrays out) {
  const Array x = as_bits(*in[0]);
  Dispatch dispatch("indexing/gather.wgsl");
  describe_places(dispatch, x, params, in[1]->size());
  run_elementwise(dispatch.input("x", &x).input("positions", in[1]), as_bits(*out[0]));
}

void run(const primitive::Scatter& params, Arrays in, Arrays out) {
  // Bounds the loop over the updates of one position. A longer run goes on in the next dispatch.
  constexpr Index kMostSlots = 32768;

  if (in[0] != out[0]) copy(*in[0], *out[0]);
  if (in[2]->size() == 0) return;
  const Array y = params.add ? *out[0] : as_bits(*out[0]);
  const Array updates = params.add ? *in[2] : as_bits(*in[2]);

  const Index count = in[1]->size();
  const Array positions{in[1]->buffer, in[1]->offset, {count}, {1}, DType::kInt64};
  const Array order = scratch(y, {count}, DType::kInt64);
  run(primitive::ArgSort{.descending = false}, std::array{&positions}, std::array{&order});

  Dispatch dispatch = with_operation("indexing/scatter.wgsl", primitive::BinaryOp::kAdd, y.dtype);
  describe_places(dispatch, y, params.at, count);
  dispatch.flag("ADDS", params.add).input("positions", &positions).input("order", &order);
  dispatch.input("updates", &updates).output("y", &y);
  for (Index begin = 0; begin < count; begin += kMostSlots) {
    const Index end = std::min(begin + kMostSlots, count);
    Dispatch(dispatch)
        .param("begin", begin)
        .param("end", end)
        .run_each(updates.size() / count * (end - begin));
  }
}

}  // namespace nybble::webgpu
