#pragma once

#include "backends/cache_scales.h"
#include "backends/cuda/kernels/view.cuh"

namespace nybble::cuda {

/// Where the numbers of keys or of values lie: in a plain array, or in a cache.
struct HeadPlaces {
  __device__ Index of(Index b, Index h, Index at) const {
    return start + b * batch + h * head + at / primitive::kCacheGroup * group +
           at % primitive::kCacheGroup * position;
  }

  Index start;
  Index batch;
  Index head;
  Index group;
  Index position;
  Index channel;
};

/// The channels of one position of one head.
struct HeadVector {
  __device__ float operator[](Index channel) const {
    const Index at = first + channel * step;
    if (scales == nullptr) return values.get<float>(at);
    return static_cast<float>(values.as<std::int8_t>()[at]) * scale_of(channel);
  }
  __device__ float& scale_of(Index channel) const {
    return scales[channel / primitive::kCacheBlock * scale_step];
  }

  Pointer values;
  Index first;
  Index step;
  float* scales;  ///< Of an int8 cache.
  Index scale_step;
};

class Heads {
 public:
  /// [B, C, H, D].
  static Heads plain(const Array& x) {
    const Strides& s = x.strides;
    return {x, {0, s[0], s[2], primitive::kCacheGroup * s[1], s[1], s[3]}, nullptr, {}};
  }

  /// As CacheAppend describes them.
  static Heads cached_keys(const Array& keys, const Array* scales) {
    const Strides& s = keys.strides;
    return {
        keys, {0, s[0], s[1], s[2], s[4], s[3]}, scales, scale_places(scales, /*of_values=*/false)};
  }
  static Heads cached_values(const Array& values, const Array* scales) {
    const Strides& s = values.strides;
    return {values,
            {0, s[0], s[1], primitive::kCacheGroup * s[2], s[2], s[3]},
            scales,
            scale_places(scales, /*of_values=*/true)};
  }

  __device__ HeadVector at(Index batch, Index head, Index position) const {
    return {values_, places_.of(batch, head, position), places_.channel,
            scales_ != nullptr ? scales_ + scale_places_.of(batch, head, position) : nullptr,
            scale_places_.channel};
  }

 private:
  Heads(const Array& x, const HeadPlaces& places, const Array* scales, const HeadPlaces& of_scales)
      : values_(x),
        places_(places),
        scales_(device_data<float>(scales)),
        scale_places_(of_scales) {}

  static HeadPlaces scale_places(const Array* scales, bool of_values) {
    if (scales == nullptr) return {};
    const Strides& s = scales->strides;
    if (of_values) return {s[0], s[1], s[2], s[3], s[3] / primitive::kCacheGroup, 1};
    return {0, s[1], s[2], s[3], 1, primitive::kCacheGroup};
  }

  Pointer values_;
  HeadPlaces places_;
  float* scales_;
  HeadPlaces scale_places_;
};

}  // namespace nybble::cuda
