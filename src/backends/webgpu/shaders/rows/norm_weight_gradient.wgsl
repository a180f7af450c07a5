// What each band of rows adds to the gradient of a norm for its weight, as y [bands, columns].

fn each(i: u32) {
  let first = i / params.columns * params.band_rows;
  var total = 0.0;
  for (var row = first; row < min(first + params.band_rows, params.rows); row++) {
    let at = row * params.columns + i % params.columns;
    let normalized = (x_load(at) - moments_load(2u * row)) * moments_load(2u * row + 1u);
    total += cotangent_load(at) * normalized;
  }
  y_store(i, total);
}
