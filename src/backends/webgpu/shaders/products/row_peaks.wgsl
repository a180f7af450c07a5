// The largest magnitude in each span of each row of x, as bits. A workgroup takes one span.

#include "base/workgroup.wgsl" FUNCTION=largest TYPE=u32 COMBINE=max

fn kernel(group: u32, lane: u32) {
  let start = group / params.spans * params.depth;
  let first = group % params.spans * params.span;
  var peak = 0u;
  for (var i = first + lane; i < min(first + params.span, params.depth); i += WORKGROUP_SIZE) {
    peak = max(peak, magnitude_bits(x_load(start + i)));
  }
  peak = largest(lane, peak);
  if (lane == 0u) {
    peaks_store_word(group, peak);
  }
}
