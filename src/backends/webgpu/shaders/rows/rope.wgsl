// Turns pairs of columns. An invocation writes one value, so either pairing stores coalesced.

fn each(i: u32) {
  let column = i % params.columns;
  var value = x_load(i);
  if (column < 2u * params.pairs) {
    let is_second = select(column >= params.pairs, column % 2u == 1u, ADJACENT);
    let pair = select(column % params.pairs, column / 2u, ADJACENT);
    let gap = select(params.pairs, 1u, ADJACENT);
    let partner = x_load(select(i + gap, i - gap, is_second));
    let angle = i / params.position_size % params.positions * params.pairs + pair;
    value = value * cosines_load(angle) + select(-partner, partner, is_second) * sines_load(angle);
  }
  y_store(i, value);
}
