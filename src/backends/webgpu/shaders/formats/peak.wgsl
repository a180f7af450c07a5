// Each workgroup finds the largest magnitude of its share of x. Comparing bits puts NaN on top.

#include "base/workgroup.wgsl" FUNCTION=workgroup_peak TYPE=u32 COMBINE=max

fn kernel(group: u32, lane: u32) {
  let first = group * params.share;
  var peak = 0u;
  for (var i = lane; i < min(params.share, params.count - first); i += WORKGROUP_SIZE) {
    peak = max(peak, magnitude_bits(x_load(x_at(first + i))));
  }
  peak = workgroup_peak(lane, peak);
  if (lane == 0u) {
    y_store_word(group, peak);
  }
}
