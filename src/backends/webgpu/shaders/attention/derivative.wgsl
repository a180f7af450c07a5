// Computes a tile's weights again, and from them the gradients of its natural scores.

#include "attention/tiles.wgsl"

fn terms_of(head: u32, row: u32) -> vec4<f32> {
  return row_terms_load4(4u * by_query(head, row));
}

// Gives the weights themselves, unless `of_scores`.
fn differentiate(at: Corner, of_scores: bool, lane: u32) -> Tile {
  var tile = q_dot_k(at, lane);
  var of_weights = Tile();
  if (of_scores) {
    of_weights = dy_dot_v(at, lane);
  }
  for (var j = 0u; j < 4u; j++) {
    let owned = owned_items(at, lane);
    let swept = vec4(swept_items(at, lane)[j]);
    let rows = select(owned, swept, OWNS_KEYS);
    let terms = transpose(Tile(terms_of(at.head, rows.x), terms_of(at.head, rows.y),
                               terms_of(at.head, rows.z), terms_of(at.head, rows.w)));
    let scores = scores_of(at.head, rows, select(swept, owned, OWNS_KEYS), tile[j]);
    let weights = weigh(weights_of(scores, terms[0]), terms[1]);
    tile[j] = select(weights, weigh(weights, of_weights[j] - terms[2]), of_scores);
  }
  return tile;
}
