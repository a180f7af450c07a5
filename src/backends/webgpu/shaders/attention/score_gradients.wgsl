// The gradients of the scores of some queries and keys, as [B, Hq, queries, keys]. A workgroup
// takes one tile.

#include "attention/derivative.wgsl"

fn kernel(group: u32, lane: u32) {
  let first_row = params.first_query * params.group;
  let block = group / params.tiles;
  let at = Corner(block / params.blocks, first_row + block % params.blocks * TILE,
                  params.first_key + group % params.tiles * TILE);
  let seen = keys_seen_by(at.owned, TILE);
  var tile = Tile();
  if (at.swept < seen.end && at.swept + TILE > seen.first) {
    tile = differentiate(at, true, lane);
  }

  let rows = owned_items(at, lane) - first_row;
  let queries = rows / params.group;
  let starts = ((at.head * params.group + rows % params.group) * params.box_queries + queries) *
               params.box_keys;
  let keys = swept_items(at, lane) - params.first_key;
  for (var j = 0u; j < 4u && keys[j] < params.box_keys; j++) {
    for (var i = 0u; i < 4u && queries[i] < params.box_queries; i++) {
      gradients_store(starts[i] + keys[j], tile[j][i]);
    }
  }
}
