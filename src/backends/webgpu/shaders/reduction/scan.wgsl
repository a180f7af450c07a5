// The running results of OPERATION down x [A, rows, width]. `carries` [A, segments, width] holds
// those at the end of each segment, and is not read if there is only one.
//
// Each lane totals a run of neighbouring rows, the lanes scan their totals by doubling, and each
// goes over its run again from what precedes it.

#include "reduction/tiling.wgsl"

var<workgroup> totals: array<y_value, WORKGROUP_SIZE>;

fn kernel(group: u32, lane: u32) {
  let share = share_of(group, lane);
  let begin = share.level * STEPS;
  let end = min(begin + STEPS, share.rows);

  var head = y_value();
  if (begin < end) {
    head = x_load(share.first + begin * params.width);
    if (share.level == 0u && share.segment > 0u) {
      head = OPERATION(carries_load(share.result - params.width), head);
    }
  }
  var total = head;
  for (var row = begin + 1u; row < end; row++) {
    total = OPERATION(total, x_load(share.first + row * params.width));
  }

  for (var reach = 1u; reach < params.depth; reach *= 2u) {
    totals[lane] = total;
    workgroupBarrier();
    if (share.level >= reach) {
      total = OPERATION(totals[lane - reach * params.breadth], total);
    }
    workgroupBarrier();
  }
  totals[lane] = total;
  workgroupBarrier();

  var running = head;
  if (share.level > 0u) {
    running = OPERATION(totals[lane - params.breadth], head);
  }
  for (var row = begin; row < end; row++) {
    let at = share.first + row * params.width;
    if (row > begin) {
      running = OPERATION(running, x_load(at));
    }
    y_store(at, running);
  }
}
