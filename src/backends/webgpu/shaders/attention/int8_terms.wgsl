// Weighted sums of the swept vectors in TERMS, in int8.
//
// The scale of each term moves into its weights. Then the 64 weights of an owned item share a
// scale, and a lane's four make a Word.

#include "attention/codes.wgsl"

fn start_terms(lane: u32) {}

fn codes_of(word: i32) -> vec4<i32> {
  return (vec4(word) >> vec4(0u, 8u, 16u, 24u)) & vec4(0xFF);
}

// Four words of four columns become a word for each column.
fn transposed_codes(words: vec4<i32>) -> vec4<i32> {
  return codes_of(words.x) | (codes_of(words.y) << vec4(8u)) | (codes_of(words.z) << vec4(16u)) |
         (codes_of(words.w) << vec4(24u));
}

fn add_weighted(sums: ptr<function, Slab>, weights: Tile, at: Corner, first_column: u32,
                lane: u32) {
  let factors = TERMS_scales(at.head, swept_items(at, lane));
  let w = Tile(weigh(weights[0], factors.xxxx), weigh(weights[1], factors.yyyy),
               weigh(weights[2], factors.zzzz), weigh(weights[3], factors.wwww));
  let peaks = line_magnitude(
      lane, larger_magnitude(larger_magnitude(w[0], w[1]), larger_magnitude(w[2], w[3])));
  let by_item = transpose(w);
  let codes = vec4(pack_codes(by_item[0], peaks.x), pack_codes(by_item[1], peaks.y),
                   pack_codes(by_item[2], peaks.z), pack_codes(by_item[3], peaks.w));
  let scales = vec4(scale_for(peaks.x), scale_for(peaks.y), scale_for(peaks.z), scale_for(peaks.w));

  let starts = TERMS_starts(at.head, swept_items(at, mirrored(lane)));
  for (var panel = 0u; panel < PANELS; panel++) {
    let first_word = first_column / 4u + panel * SIDE;
    if (first_word >= params.TERMS_size) {
      break;
    }
    let terms = transposed_codes(TERMS_elements(starts, first_word + lane % SIDE));
    let products = add_product(Sums(), codes, terms, mirrored(lane), lane);
    (*sums)[panel] += to_floats(products, scales, vec4(1.0));
  }
}
