// The forward pass for many rows. A workgroup keeps a running softmax of the rows that it owns, and
// so never holds more than one tile of scores.

#include "attention/results.wgsl"
#include "attention/sweep.wgsl"
#include "attention/dots.wgsl" FUNCTION=q_dot_k OWNED=q SWEPT=k

const OWNS_KEYS = false;

fn kernel(group: u32, lane: u32) {
  start_terms(lane);
  let task = task_of(group);
  var at = Corner(task.head, task.owned, task.swept.first);
  let rows = owned_items(at, lane);

  var peaks = vec4(HIDDEN);
  // Over this lane's keys only, until the end.
  var totals = vec4(0.0);
  var sums = Slab();
  if (params.round > 0u) {
    for (var i = 0u; i < 4u; i++) {
      let index = task.part * params.all_rows + by_query(task.head, min(rows[i], params.rows - 1u));
      let summary = summary_at(index, task.first_column);
      peaks[i] = summaries_load(summary);
      totals[i] = select(0.0, summaries_load(summary + 1u), lane % SIDE == 0u);
      for (var panel = 0u; panel < PANELS; panel++) {
        sums[panel][i] = load_sums(index, column_of(task, panel, lane));
      }
    }
    for (var panel = 0u; panel < PANELS; panel++) {
      sums[panel] = transpose(sums[panel]);
    }
  }
  storageBarrier();

  for (; at.swept < task.swept.end; at.swept += TILE) {
    let keys = swept_items(at, lane);
    var tile = q_dot_k(at, lane);
    for (var j = 0u; j < 4u; j++) {
      tile[j] = scores_of(task.head, rows, vec4(keys[j]), tile[j]);
    }
    let next = line_max(lane, max(peaks, max(max(tile[0], tile[1]), max(tile[2], tile[3]))));
    let kept = exp2(peaks - next);
    peaks = next;
    for (var j = 0u; j < 4u; j++) {
      tile[j] = weights_of(tile[j], peaks);
    }
    totals = totals * kept + ((tile[0] + tile[1]) + (tile[2] + tile[3]));
    for (var panel = 0u; panel < PANELS; panel++) {
      sums[panel] = scaled(sums[panel], kept);
    }
    add_weighted(&sums, tile, at, task.first_column, lane);
  }

  totals = line_sum(lane, totals);
  for (var panel = 0u; panel < PANELS; panel++) {
    let by_row = transpose(sums[panel]);
    for (var i = 0u; i < 4u && rows[i] < params.rows; i++) {
      store_softmax(task.part * params.all_rows + by_query(task.head, rows[i]),
                    column_of(task, panel, lane), Softmax(peaks[i], totals[i], by_row[i]));
    }
  }
}
