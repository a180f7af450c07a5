#pragma once

#include "backends/cuda/kernels/planes.cuh"

namespace nybble::cuda {

/// A row in shared memory. Its padding puts any eight neighbouring rows in different banks.
template <class Content>
struct alignas(16) SharedRow {
  static_assert(sizeof(Content) % 32 == 0);

  Content content;
  std::byte padding[16];
};

/// 32 bytes, from byte `first` on, of each of 16 rows.
template <class Content>
__device__ LeftFragment fragment_of(const SharedRow<Content>* rows, int first) {
  return load_fragment(reinterpret_cast<const std::byte*>(&rows[lane_index() % 16]) + first +
                       lane_index() / 16 * 16);
}

/// Those of a run, in rows that are PlaneRuns.
template <class Content>
__device__ Planes<LeftFragment> planes_of(const SharedRow<Content>* rows, int run) {
  Planes<LeftFragment> planes;
#pragma unroll
  for (int i = 0; i < kPlanes; ++i) planes[i] = fragment_of(rows, (run * kPlanes + i) * 32);
  return planes;
}

}  // namespace nybble::cuda
