// Reading and writing at positions that a tensor holds.

#include <array>

#include "backends/cuda/kernels/arithmetic.cuh"
#include "backends/cuda/kernels/decode.h"
#include "backends/cuda/kernels/run.h"
#include "backends/cuda/kernels/view.cuh"

namespace nybble::cuda {
namespace {

// An array as [A, N, B], beside contiguous values [A, count, B].
struct Indexed {
  Indexed(const Array& array, const primitive::Gather& at, Index position_count)
      : values(array),
        outer(array, 0, at.axis),
        middle(array, at.axis, at.axis + at.rank),
        inner(array, at.axis + at.rank, array.ndim()),
        count(position_count),
        length(element_count(Shape(array.shape.begin() + at.axis + at.rank, array.shape.end()))) {}

  /// Which of the positions goes with value `i`.
  __device__ Index slot_of(Index i) const { return i / length % count; }
  __device__ Index offset(Index i, Index position) const {
    return outer[i / length / count] + middle[position] + inner[i % length];
  }

  Pointer values;
  Layout outer;
  Layout middle;
  Layout inner;
  Index count;
  Index length;
};

// The thread of the first update to a place applies them all, in order. `order` sorts `positions`.
template <class T>
void scatter(const Indexed& y, const Index* positions, const Index* order, const Array& values,
             bool adds) {
  const Pointer updates(values);
  launch_each(values.size(), [=] __device__(Index i) {
    const Index slot = y.slot_of(i);
    const Index position = positions[order[slot]];
    if (slot > 0 && positions[order[slot - 1]] == position) return;
    const Index at = y.offset(i, position);
    T value = y.values.get<T>(at);
    for (Index next = slot; next < y.count && positions[order[next]] == position; ++next) {
      const T update = updates.get<T>(i + (order[next] - slot) * y.length);
      value = adds ? accumulate(BinaryOp::kAdd, value, update) : update;
    }
    y.values.set(at, value);
  });
}

bool any_outside(const Array& array, Index low, Index end) {
  const Fault fault(array);
  auto* flag = device_data<std::int32_t>(fault.flag());
  const auto* indices = device_data<Index>(array);
  launch_each(array.size(), [=] __device__(Index i) {
    if (indices[i] < low || indices[i] >= end) *flag = 1;
  });
  return fault.was_reported();
}

}  // namespace

void run(const primitive::WrapIndices& params, Arrays in, Arrays out) {
  const Index size = params.size;
  if (any_outside(*in[0], -size, size)) run_on_host(params, in, out);
  const auto* indices = device_data<Index>(*in[0]);
  auto* positions = device_data<Index>(*out[0]);
  launch_each(in[0]->size(), [=] __device__(Index i) {
    positions[i] = indices[i] < 0 ? indices[i] + size : indices[i];
  });
}

void run(const primitive::Nonzero& /*params*/, Arrays in, Arrays out) {
  const Index size = in[0]->size();
  Array marks = dense(*in[0], DType::kInt64);
  marks.shape = {1, size, 1};
  marks.strides = row_major_strides(marks.shape);
  const Array running = scratch(marks, marks.shape, DType::kInt64);
  const Array* const operands[] = {&marks};
  run(primitive::Scan{BinaryOp::kAdd}, operands, std::array{&running});

  // The mask may be the caller's memory, and have changed since it was counted.
  fill_with_zeros(*out[0]);
  const Index count = out[0]->size();
  const auto* is_true = device_data<Index>(marks);
  const auto* seen = device_data<Index>(running);
  auto* positions = device_data<Index>(*out[0]);
  launch_each(size, [=] __device__(Index i) {
    if (is_true[i] != 0 && seen[i] <= count) positions[seen[i] - 1] = i;
  });
}

void run(const primitive::Gather& params, Arrays in, Arrays out) {
  const Indexed x(as_bits(*in[0]), params, in[1]->size());
  const auto* positions = device_data<Index>(*in[1]);
  const Pointer y(as_bits(*out[0]));
  launch_each(out[0]->size(), [=] __device__(Index i) {
    y.set(i, x.values.get<Index>(x.offset(i, positions[x.slot_of(i)])));
  });
}

void run(const primitive::Scatter& params, Arrays in, Arrays out) {
  if (in[0] != out[0]) copy(*in[0], *out[0]);
  if (in[2]->size() == 0) return;
  const Index count = in[1]->size();
  const Array positions{in[1]->buffer, in[1]->offset, {count}, {1}, DType::kInt64};
  const Array order = scratch(positions, {count}, DType::kInt64);
  run(primitive::ArgSort{.descending = false}, std::array{&positions}, std::array{&order});

  const Array y = params.add ? *out[0] : as_bits(*out[0]);
  visit_number(y.dtype, [&]<class T>(T /*type*/) {
    scatter<T>(Indexed(y, params.at, count), device_data<Index>(positions),
               device_data<Index>(order), params.add ? *in[2] : as_bits(*in[2]), params.add);
  });
}

void run(const primitive::GatherRows& /*params*/, Arrays in, Arrays out) {
  const Array& table = *in[0];
  const Array& y = *out[0];
  const Index rows = table.shape[0];
  if (any_outside(*in[1], 0, rows)) {
    const Array ids = to_host(*in[1]);
    const Index* id = ids.data<Index>();
    while (*id >= 0 && *id < rows) ++id;
    throw IndexError(message("embedding: id ", *id, " is outside a table of ", rows, " rows"));
  }
  const DType dtype = table.is_plain()       ? table.dtype
                      : is_floating(y.dtype) ? y.dtype
                                             : DType::kFloat32;
  const Array taken = dtype == y.dtype ? y : scratch(y, y.shape, dtype);
  if (table.is_plain()) {
    run(primitive::Gather{.axis = 0, .rank = 1}, in, std::array{&taken});
  } else {
    decode(table, {.ids = device_data<Index>(*in[1])}, as_matrix(taken));
  }
  if (dtype != y.dtype) copy(taken, y);
}

}  // namespace nybble::cuda
