// The gradient of the queries, the keys or the values: a sum of "terms" by the gradients of the
// scores, or by the weights. One workgroup owns each sum, so its order is fixed.

#include "attention/derivative.wgsl"
#include "attention/sums.wgsl"
#include "attention/sweep.wgsl"

// Where an item stands in [B, R, Hq] or [B, C, Hk].
fn index_of(head: u32, item: u32) -> u32 {
  if (!OWNS_KEYS) {
    return by_query(head, item);
  }
  let position = head / params.key_heads * params.keys + item;
  return position * params.key_heads + head % params.key_heads;
}

fn kernel(group: u32, lane: u32) {
  start_terms(lane);
  let task = task_of(group);
  var at = Corner(task.head, task.owned, task.swept.first);
  var sums = Slab();
  for (; at.swept < task.swept.end; at.swept += TILE) {
    let tile = differentiate(at, params.of_scores != 0u, lane);
    add_weighted(&sums, tile, at, task.first_column, lane);
  }

  let items = owned_items(at, lane);
  for (var panel = 0u; panel < PANELS; panel++) {
    let column = column_of(task, panel, lane);
    let by_item = transpose(sums[panel]) * params.factor;
    for (var i = 0u; i < 4u && items[i] < select(params.rows, params.keys, OWNS_KEYS); i++) {
      let index = task.part * params.all_items + index_of(task.head, items[i]);
      var values = by_item[i];
      if (params.round > 0u) {
        values += load_sums(index, column);
      }
      store_sums(index, column, values);
    }
  }
}
