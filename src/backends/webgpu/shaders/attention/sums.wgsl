// The output "sums": a vector of `params.width` floats for each item of each part.

fn store_sums(index: u32, column: u32, values: vec4<f32>) {
  for (var c = 0u; c < 4u; c++) {
    if (column + c < params.width) {
      sums_store(index * params.width + column + c, values[c]);
    }
  }
}

fn load_sums(index: u32, column: u32) -> vec4<f32> {
  let at = index * params.width + column;
  return vec4(sums_load(at), sums_load(at + 1u), sums_load(at + 2u), sums_load(at + 3u));
}
