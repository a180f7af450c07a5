// The fused kernels that treat each row alone.

#include <algorithm>

#include "backends/cpu/kernels.h"
#include "backends/cpu/run.h"
#include "core/host_memory.h"
#include "core/parallel.h"

namespace nybble::cpu {
namespace {

const float* optional_floats(const Array* array) {
  return array != nullptr ? array->data<float>() : nullptr;
}

// Calls `body(row, x, y, size)` for each row of contiguous float32 `x` and `y`.
template <class Body>
void for_each_row(const Array& x, const Array& y, const Body& body) {
  const Index size = x.shape.back();
  parallel_ranges(row_count(x.shape), size, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      body(row, x.data<float>() + row * size, y.data<float>() + row * size, size);
    }
  });
}

}  // namespace

void run(const primitive::Norm& params, Arrays in, Arrays out) {
  const auto norm = kernels().norm;
  for_each_row(*in[0], *out[0], [&](Index /*row*/, const float* x, float* y, Index size) {
    norm(params, x, optional_floats(in[1]), optional_floats(in[2]), y, size);
  });
}

void run(const primitive::NormGradient& params, Arrays in, Arrays out) {
  const Index size = in[0]->shape.back();
  const auto apply = [&, gradient = kernels().norm_gradient](Index row, float* to) {
    gradient(params, in[0]->data<float>() + row * size, optional_floats(in[1]),
             in[2]->data<float>() + row * size, to, size);
  };
  if (!params.for_weight) {
    for_each_row(*in[0], *out[0],
                 [&](Index row, const float* /*x*/, float* y, Index /*size*/) { apply(row, y); });
    return;
  }
  // Groups of rows are fixed, so that the threads do not choose the order of the sum.
  constexpr Index kGroup = 32;
  const Index rows = row_count(in[0]->shape);
  const Index groups = ceil_div(rows, kGroup);
  const HostMemory shares(groups * size * Index{sizeof(float)});
  parallel_ranges(groups, kGroup * size, [&](Index begin, Index end) {
    std::fill_n(shares.data<float>() + begin * size, (end - begin) * size, 0.F);
    for (Index row = begin * kGroup; row < std::min(rows, end * kGroup); ++row) {
      apply(row, shares.data<float>() + row / kGroup * size);
    }
  });
  auto* total = out[0]->data<float>();
  std::fill_n(total, size, 0.F);
  for (Index group = 0; group < groups; ++group) {
    for (Index i = 0; i < size; ++i) total[i] += shares.data<float>()[group * size + i];
  }
}

void run(const primitive::SwigluGradient& /*params*/, Arrays in, Arrays out) {
  const auto gradient = kernels().swiglu_gradient;
  parallel_ranges(out[0]->size(), 1, [&](Index begin, Index end) {
    gradient(in[0]->data<float>() + begin, in[1]->data<float>() + begin,
             in[2]->data<float>() + begin, out[0]->data<float>() + begin, end - begin);
  });
}

void run(const primitive::Softmax& /*params*/, Arrays in, Arrays out) {
  const auto softmax = kernels().softmax;
  for_each_row(*in[0], *out[0],
               [&](Index /*row*/, const float* x, float* y, Index size) { softmax(x, y, size); });
}

void run(const primitive::Rope& params, Arrays in, Arrays out) {
  const auto rotate = kernels().rotate;
  const Index heads = in[0]->shape[in[0]->ndim() - 2];
  const Index positions = in[1]->shape[0];
  const Index pairs = in[1]->shape[1];
  for_each_row(*in[0], *out[0], [&](Index row, const float* x, float* y, Index size) {
    const Index angles = row / heads % positions * pairs;
    rotate(params.pairing, x, in[1]->data<float>() + angles, in[2]->data<float>() + angles, y,
           pairs);
    std::copy(x + 2 * pairs, x + size, y + 2 * pairs);
  });
}

}  // namespace nybble::cpu
