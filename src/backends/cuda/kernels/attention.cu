#include "backends/cuda/kernels/attention.cuh"

#include <algorithm>

#include "backends/cuda/kernels/run.h"

namespace nybble::cuda {
namespace {

// There are no int8 kernels, so a cache is read at its own precision.
void attend(const primitive::Attention& params, const Heads& keys, const Heads& values,
            Index key_heads, Index length, Arrays in, Arrays out) {
  const Shape& q = in[0]->shape;
  AttentionProblem problem{.q = device_data<float>(*in[0]),
                           .keys = keys,
                           .values = values,
                           .y = device_data<float>(*out[0]),
                           .logsumexp = device_data<float>(out.size() > 1 ? out[1] : nullptr),
                           .normalizers = device_data<float>(out.size() > 2 ? out[2] : nullptr),
                           .batches = q[0],
                           .queries = q[1],
                           .heads = q[2],
                           .key_heads = key_heads,
                           .length = length,
                           .key_size = q[3],
                           .value_size = out[0]->shape[3],
                           .window = params.window,
                           .scale = static_cast<float>(params.scale),
                           .causal = params.causal};
  if (const Array* mask = in[3]) {
    problem.mask = Pointer(*mask);
    std::ranges::copy(broadcast_strides(mask->shape, mask->strides, {q[0], q[2], q[1], length}),
                      problem.mask_strides.begin());
  }
  constexpr Index kFewQueries = 8;
  if (problem.queries > kFewQueries &&
      std::max(problem.key_size, problem.value_size) <= kLargestTiledHead) {
    attend_in_tiles(problem);
  } else {
    attend_by_rows(problem, *in[0]);
  }
}

}  // namespace

void run(const primitive::Attention& params, Arrays in, Arrays out) {
  attend(params, Heads::plain(*in[1]), Heads::plain(*in[2]), in[1]->shape[2], in[1]->shape[1], in,
         out);
}

void run(const primitive::CachedAttention& params, Arrays in, Arrays out) {
  attend(params.attention, Heads::cached_keys(*in[1], in[4]), Heads::cached_values(*in[2], in[4]),
         in[1]->shape[1], params.length, in, out);
}

}  // namespace nybble::cuda
