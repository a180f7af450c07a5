// Largest magnitudes. A maximum is the same in any order, so atomics cost no reproducibility.

#include "backends/cuda/kernels/run.h"
#include "backends/cuda/kernels/scales.cuh"

namespace nybble::cuda {
namespace {

// Most runs raise nothing, and a look is cheaper than an atomic.
__device__ void raise_peak(std::int32_t* peak, std::int32_t bits) {
  if (bits > *peak) atomic_max(peak, bits);
}

void find_peaks(const Array& x, const BlockGrid& grid, const Array& y) {
  fill_with_zeros(y);
  auto* peaks = device_data<std::int32_t>(y);
  const PlainRuns source(x, 1);
  launch_each(source.threads(), [=] __device__(Index thread) {
    const RunPlace at = source.place(thread);
    const Run values = source.read(at);
    if (!grid.keeps_runs_whole()) {
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        if (i < source.count(at))
          raise_peak(&peaks[grid.at(at.row, at.column() + i)], magnitude_bits(values[i]));
      }
      return;
    }
    // Lane 0 speaks for the lanes that share its block.
    const Index block = source.count(at) > 0 ? grid.at(at.row, at.column()) : 0;
    const bool is_led = block == value_of_lane(block, 0);
    const std::int32_t own = peak_bits(values);
    const std::int32_t led = across_team(is_led ? own : 0, kWarp, Larger{});
    if (lane_index() == 0 || !is_led) raise_peak(&peaks[block], is_led ? led : own);
  });
}

}  // namespace

Array block_peaks(const Array& x, BlockShape block) {
  const BlockGrid grid(block, row_length(x.shape));
  Array peaks = scratch(x, {grid.count(row_count(x.shape))}, DType::kFloat32);
  find_peaks(x, grid, peaks);
  return peaks;
}

void run(const primitive::Peak& /*params*/, Arrays in, Arrays out) {
  Array x = plain_values(*in[0]);
  if (is_row_major(x.shape, x.strides)) x = {x.buffer, x.offset, {x.size()}, {1}, x.dtype};
  find_peaks(x, BlockGrid({0, 0}, 0), *out[0]);
}

}  // namespace nybble::cuda
