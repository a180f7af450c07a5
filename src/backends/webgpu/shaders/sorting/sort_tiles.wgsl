// The first pass of a sort: a bitonic network in workgroup memory. The span is a power of two, and
// a tile holds several runs if they are short.

#include "sorting/runs.wgsl"

var<workgroup> tile: array<Entry, TILE>;

// Orders every pair of slots whose numbers differ by the bits of `flip`, of which `top` is highest.
fn exchange(lane: u32, top: u32, flip: u32) {
  for (var pair = lane; pair < TILE / 2u; pair += WORKGROUP_SIZE) {
    let low = 2u * pair - (pair & (top - 1u));
    let a = tile[low];
    let b = tile[low ^ flip];
    if (precedes(b, a)) {
      tile[low] = b;
      tile[low ^ flip] = a;
    }
  }
}

fn kernel(group: u32, lane: u32) {
  let first_run = group * (TILE / params.span);
  for (var slot = lane; slot < TILE; slot += WORKGROUP_SIZE) {
    let run = first_run + slot / params.span;
    let row = run / params.runs;
    let column = run % params.runs * params.span + slot % params.span;
    tile[slot] = NO_ENTRY;
    if (row < params.rows && column < params.length) {
      tile[slot] = entry_of(row * params.length + column);
    }
  }

  for (var half = 1u; half < params.span; half *= 2u) {
    for (var top = half; top > 0u; top /= 2u) {
      workgroupBarrier();
      // The first step mirrors the upper half, so that all comparisons point the same way.
      exchange(lane, top, select(top, 2u * half - 1u, top == half));
    }
  }
  workgroupBarrier();

  for (var slot = lane; slot < TILE; slot += WORKGROUP_SIZE) {
    let rank = slot % params.span;
    if (rank < params.kept && tile[slot].x != NO_ENTRY.x) {
      store_entry((first_run + slot / params.span) * params.kept + rank, tile[slot]);
    }
  }
}
