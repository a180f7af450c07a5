// Where a softmax over some of a row's keys goes.
//
// A partial one is its weighted sums, [parts, B, R, Hq, width], and its peak and total,
// [parts, B, R, Hq, slabs, 2]. Each slab of columns has its own copy of those two, so that no
// workgroup writes what another reads. The final one is divided by its total.

#include "attention/by_head.wgsl"
#include "attention/sums.wgsl"

const LN_2 = 0.6931471805599453;

struct Softmax {
  peak: f32,
  total: f32,
  sums: vec4<f32>,  // Of four columns.
}

fn summary_at(index: u32, column: u32) -> u32 {
  return 2u * (index * params.slabs + column / SLAB);
}

// `index` counts through [parts, B, R, Hq].
fn store_softmax(index: u32, column: u32, softmax: Softmax) {
  // A row that sees no key gives zeros.
  let is_empty = magnitude_bits(softmax.total) == 0u;
  let factor = select(1.0 / softmax.total, 0.0, is_empty);
  store_sums(index, column, softmax.sums * select(1.0, factor, params.is_final != 0u));

  if (params.is_final == 0u) {
    if (column % SLAB == 0u && column / SLAB < params.slabs) {
      summaries_store(summary_at(index, column), softmax.peak);
      summaries_store(summary_at(index, column) + 1u, softmax.total);
    }
  } else if (column == 0u) {
    let at = by_head(index);
    let logarithm = select(softmax.peak * LN_2 + log(softmax.total), not_a_number(),
                           is_nan(softmax.total));
    logsumexp_store(at, select(logarithm, from_bits(SIGN_BIT | INFINITY_BITS), is_empty));
    normalizers_store(2u * at, softmax.peak);
    normalizers_store(2u * at + 1u, factor);
  }
}
