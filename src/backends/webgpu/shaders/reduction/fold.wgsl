// Folds each segment to one value: a few rows in each lane, then a tree of fixed shape. Lanes with
// no row stay out of it, so no op needs an identity.
//
// Needs `item(i) -> y_value`, `combine(a, b)`, and `finish(total)`, which is what y receives.

#include "reduction/tiling.wgsl"

var<workgroup> totals: array<y_value, WORKGROUP_SIZE>;

fn kernel(group: u32, lane: u32) {
  let share = share_of(group, lane);
  var total = y_value();
  if (share.level < share.rows) {
    total = item(share.first + share.level * params.width);
    for (var row = share.level + params.depth; row < share.rows; row += params.depth) {
      total = combine(total, item(share.first + row * params.width));
    }
  }
  for (var half = params.depth / 2u; half > 0u; half /= 2u) {
    if (share.level >= half && share.level < 2u * half) {
      totals[lane] = total;
    }
    workgroupBarrier();
    if (share.level < half && share.level + half < share.rows) {
      total = combine(total, totals[lane + half * params.breadth]);
    }
  }
  if (share.level == 0u && share.rows > 0u) {
    y_store(share.result, finish(total));
  }
}
