// What one workgroup of a tiled kernel sums over. See `Sweep` on the host.

#include "attention/tiles.wgsl"

struct Task {
  head: u32,
  owned: u32,  // The first of them.
  first_column: u32,
  part: u32,
  swept: Span,  // It begins at a whole tile, so that hiding keys moves no others to another tile.
}

fn task_of(group: u32) -> Task {
  let part = group / params.slabs % params.parts;
  let block = group / params.slabs / params.parts;
  // Under a causal mask the first keys and the last rows take longest, so they start first.
  let turn = block % params.blocks;
  let owned = TILE * select(params.blocks - 1u - turn, turn, OWNS_KEYS);
  var seen = keys_seen_by(owned, TILE);
  if (OWNS_KEYS) {
    seen = rows_that_see(owned, TILE);
  }
  let first = (seen.first / TILE + (params.round * params.parts + part) * params.tiles) * TILE;
  return Task(block / params.blocks, owned, group % params.slabs * SLAB, part,
              Span(first, min(first + params.tiles * TILE, seen.end)));
}

// The first of a lane's four columns.
fn column_of(task: Task, panel: u32, lane: u32) -> u32 {
  return task.first_column + panel * TILE + 4u * (lane % SIDE);
}
