// Weighted sums of the swept vectors in TERMS, in float32.
//
// A term of weight zero must add nothing, even if it is not finite. So such terms are staged as
// zeros, and a workgroup that has met one adds them in a slower loop.

var<workgroup> has_met_non_finite: atomic<u32>;

fn start_terms(lane: u32) {
  if (lane == 0u) {
    atomicStore(&has_met_non_finite, 0u);
  }
  workgroupBarrier();
}

fn are_finite(x: vec4<f32>) -> vec4<bool> {
  return (bitcast<vec4<u32>>(x) & vec4(INFINITY_BITS)) != vec4(INFINITY_BITS);
}

// For the weights that are staged, which are those of 16 items from `first`.
fn add_non_finite(before: Tile, head: u32, first: u32, column: u32, lane: u32) -> Tile {
  var sums = before;
  for (var depth = 0u; depth < SIDE; depth++) {
    let four = TERMS_four(TERMS_start(head, first + depth), column);
    sums = add_outer(sums, left[depth * PITCH + lane / SIDE],
                     select(four, vec4(0.0), are_finite(four)));
  }
  return sums;
}

fn add_weighted(sums: ptr<function, Slab>, weights: Tile, at: Corner, first_column: u32,
                lane: u32) {
  for (var j = 0u; j < 4u && at.swept + j * SIDE < params.TERMS_count; j++) {
    let first = at.swept + j * SIDE;
    let start = TERMS_start(at.head, first + lane / SIDE);
    for (var panel = 0u; panel < PANELS; panel++) {
      if (first_column + panel * TILE >= params.TERMS_size) {
        break;
      }
      let column = first_column + panel * TILE + 4u * (lane % SIDE);
      let four = TERMS_four(start, column);
      if (!all(are_finite(four))) {
        atomicStore(&has_met_non_finite, 1u);
      }
      let finite = select(vec4(0.0), four, are_finite(four));
      (*sums)[panel] = add_product((*sums)[panel], weights[j], finite, mirrored(lane), lane);
      if (atomicLoad(&has_met_non_finite) != 0u) {
        (*sums)[panel] = add_non_finite((*sums)[panel], at.head, first, column, lane);
      }
    }
  }
}
