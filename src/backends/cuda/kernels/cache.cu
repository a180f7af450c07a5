#include "backends/cuda/kernels/heads.cuh"
#include "backends/cuda/kernels/run.h"
#include "formats/scale_rules.h"

namespace nybble::cuda {
namespace {

// A warp takes the channels that share a scale in an int8 cache.
void append(const Array& from, const Heads& cache, Index position) {
  static_assert(primitive::kCacheBlock == kWarp);
  const auto* x = device_data<float>(from);
  const Index count = from.shape[1];
  const Index heads = from.shape[2];
  const Index size = from.shape[3];
  const Index padded = round_up(size, kWarp);
  launch_each(row_count(from.shape) * padded, [=] __device__(Index i) {
    const Index row = i / padded;
    const Index channel = i % padded;
    const float value = channel < size ? x[row * size + channel] : 0;
    const HeadVector to =
        cache.at(row / heads / count, row % heads, position + row / heads % count);
    const Index at = to.first + channel * to.step;
    if (to.scales == nullptr) {
      if (channel < size) to.values.set(at, value);
      return;
    }
    const ActivationScale rule(across_team(magnitude_bits(value), kWarp, Larger{}));
    if (channel < size)
      to.values.set(at, Index{encode_element<Element::kInt8>(value * rule.multiplier)});
    if (lane_index() == 0) to.scale_of(channel) = rule.scale;
  });
}

}  // namespace

void run(const primitive::CacheAppend& params, Arrays in, Arrays out) {
  const Array* scales = out.size() > 2 ? out[2] : nullptr;
  append(*in[0], Heads::cached_keys(*out[0], scales), params.position);
  append(*in[1], Heads::cached_values(*out[1], scales), params.position);
}

}  // namespace nybble::cuda
