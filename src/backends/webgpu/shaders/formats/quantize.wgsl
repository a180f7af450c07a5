// Scales the values of x by the `factors` of their blocks, and rounds and packs them into y.
//
// An invocation takes the fewest values of a row whose codes fill whole words: 4, 8 or 16. Past the
// end of the row they are zeros. y starts at a multiple of 4 bytes.

#include "base/exact.wgsl"
#include "formats/philox.wgsl"
#include "formats/rounding.wgsl"

const element = ELEMENT_traits;

fn four_values(row: u32, column: u32) -> vec4<f32> {
  let i = row * params.y_columns + column;
  if (x_is_aligned) {
    return zero_from(params.y_columns, column, x_load4(i));
  }
  return zero_from(params.y_columns, column, vec4(x_load(x_at(i)), x_load(x_at(i + 1u)),
                                                  x_load(x_at(i + 2u)), x_load(x_at(i + 3u))));
}

fn factor_of(row: u32, column: u32) -> f32 { return factors_load(y_scale_index(row, column)); }

fn four_factors(row: u32, column: u32) -> vec4<f32> {
  if (FOURS_SHARE_A_BLOCK) {
    return vec4(factor_of(row, column));
  }
  return vec4(factor_of(row, column), factor_of(row, column + 1u), factor_of(row, column + 2u),
              factor_of(row, column + 3u));
}

fn code_of(x: f32, factor: f32, random: u32) -> u32 {
  if (is_integer_element(element)) {
    return round_to_integer(element, divide_exactly(x, factor)).code;
  }
  var scaled = multiply_exactly(x, factor);
  if (seed_is_present) {
    scaled = round_stochastically(scaled, random);
  }
  // The scale alone makes an MX block NaN.
  return select(round_to_float(element, scaled).code, 0u, is_nan(factor));
}

// As a stream of bits.
fn four_codes(row: u32, column: u32) -> u32 {
  var random = vec4(0u);
  if (seed_is_present) {
    let key = Long(seed_word(0u), seed_word(1u));
    random = split_bytes(philox(key, vec4(column / 16u, 0u, row, 0u))[column / 4u % 4u]);
  }
  let x = four_values(row, column);
  let f = four_factors(row, column);
  let codes = vec4(code_of(x.x, f.x, random.x), code_of(x.y, f.y, random.y),
                   code_of(x.z, f.z, random.z), code_of(x.w, f.w, random.w));
  return dot(codes, vec4(1u) << (element.bits * vec4(0u, 1u, 2u, 3u)));
}

// The first `count` bytes of `word`, at any address.
fn store_bytes(at: u32, word: u32, count: u32) {
  if (at % 4u == 0u && count >= 4u) {
    y_store_word(at / 4u, word);
    return;
  }
  for (var i = 0u; i < min(count, 4u); i++) {
    y_store(at + i, i32((word >> (8u * i)) & 0xFFu));
  }
}

fn each(i: u32) {
  let row = i / params.runs;
  let run = i % params.runs;
  var fours = vec4(0u);
  for (var j = 0u; j < RUN / 4u; j++) {
    fours[j] = four_codes(row, run * RUN + 4u * j);
  }
  // Only 6-bit codes reach past the first word, and 8-bit ones have no second four.
  let words = vec3(fours.x | (fours.y << (4u * element.bits % 32u)),
                   (fours.y >> 8u) | (fours.z << 16u), (fours.z >> 16u) | (fours.w << 8u));
  const WORDS = RUN * element.bits / 32u;
  for (var j = 0u; j < WORDS; j++) {
    let byte = min(4u * (run * WORDS + j), params.row_bytes);
    store_bytes(row * params.row_bytes + byte, words[j], params.row_bytes - byte);
  }
}
