// The forward pass for few rows, as when generating.
//
// Layout:   A workgroup takes 4 * QUADS rows and one key for each of its 128 lanes, and gives a
//           partial softmax. Each key and value goes straight to registers, once for all those
//           rows. For the values, the lanes are 32 quads of columns by 4 slices of the keys.
// Limits:   QUADS is 1 or 2, and D at most 256.
// Numerics: A score is the same chain of operations as in the tiled kernels, which compute it again
//           for the gradients.

#include "attention/problem.wgsl"
#include "attention/results.wgsl"
#include "base/workgroup.wgsl" FUNCTION=peak_of TYPE=vec4f COMBINE=max
#include "base/workgroup.wgsl" FUNCTION=total_of TYPE=vec4f COMBINE=add

const ROWS = 4u * QUADS;
const SLICES = 4u;
const SLICE_LANES = WORKGROUP_SIZE / SLICES;

// The queries, as [D][QUADS], and later the sums of a quad of rows, as [4][lane].
var<workgroup> staged: array<vec4<f32>, 4u * WORKGROUP_SIZE>;
var<workgroup> weights: array<array<vec4<f32>, WORKGROUP_SIZE>, QUADS>;

const LAST = QUADS - 1u;

alias PerRow = array<vec4<f32>, QUADS>;

fn add(a: vec4<f32>, b: vec4<f32>) -> vec4<f32> { return a + b; }

fn stage_queries(head: u32, first_row: u32, lane: u32) {
  let starts = q_starts(head, first_row + 4u * (lane % QUADS) + vec4(0u, 1u, 2u, 3u));
  for (var i = lane; i < QUADS * ((params.q_size + 3u) & ~3u); i += WORKGROUP_SIZE) {
    staged[i] = q_elements(starts, i / QUADS);
  }
  workgroupBarrier();
}

fn add_four(dots: vec4<f32>, four: vec4<f32>, at: u32) -> vec4<f32> {
  let two = fma(staged[at + QUADS], four.yyyy, fma(staged[at], four.xxxx, dots));
  return fma(staged[at + 3u * QUADS], four.wwww, fma(staged[at + 2u * QUADS], four.zzzz, two));
}

// This loop and the next index by constants only, so that their sums stay in registers.
fn dots_with(head: u32, key: u32) -> PerRow {
  let start = k_start(head, key);
  var dots = PerRow();
  for (var column = 0u; column < params.k_size; column += 4u) {
    let four = k_four(start, column);
    dots[0] = add_four(dots[0], four, column * QUADS);
    if (LAST > 0u) {
      dots[LAST] = add_four(dots[LAST], four, column * QUADS + LAST);
    }
  }
  return dots;
}

// Over one slice of the keys.
fn sum_values(head: u32, keys: Span, column: u32, slice: u32) -> array<mat4x4<f32>, QUADS> {
  var sums = array<mat4x4<f32>, QUADS>();
  for (var key = keys.first + slice; key < keys.end; key += SLICES) {
    let four = v_four(v_start(head, key), column);
    sums[0] = add_outer(sums[0], weights[0][key - keys.first], four);
    if (LAST > 0u) {
      sums[LAST] = add_outer(sums[LAST], weights[LAST][key - keys.first], four);
    }
  }
  return sums;
}

fn kernel(group: u32, lane: u32) {
  let first_row = group % params.blocks * ROWS;
  let part = group / params.blocks % params.parts;
  let head = group / params.blocks / params.parts;
  let first_key = params.first_key + part * WORKGROUP_SIZE;
  let keys = Span(first_key, min(first_key + WORKGROUP_SIZE, params.keys));

  stage_queries(head, first_row, lane);
  let dots = dots_with(head, first_key + lane);
  var peaks = PerRow();
  var totals = PerRow();
  for (var quad = 0u; quad < QUADS; quad++) {
    let rows = first_row + 4u * quad + vec4(0u, 1u, 2u, 3u);
    let scores = scores_of(head, rows, vec4(first_key + lane), dots[quad]);
    peaks[quad] = peak_of(lane, scores);
    weights[quad][lane] = weights_of(scores, peaks[quad]);
    totals[quad] = total_of(lane, weights[quad][lane]);
  }

  let slice = lane / SLICE_LANES;
  for (var slab = 0u; slab < params.slabs; slab++) {
    let column = slab * SLAB + 4u * (lane % SLICE_LANES);
    let sums = sum_values(head, keys, column, slice);
    // The lanes of each slice add up all slices for one row of a quad.
    for (var quad = 0u; quad < QUADS; quad++) {
      let by_row = transpose(sums[quad]);
      workgroupBarrier();
      for (var i = 0u; i < 4u; i++) {
        staged[i * WORKGROUP_SIZE + lane] = by_row[i];
      }
      workgroupBarrier();
      var softmax = Softmax(peaks[quad][slice], totals[quad][slice], vec4(0.0));
      for (var i = 0u; i < SLICES; i++) {
        softmax.sums += staged[slice * WORKGROUP_SIZE + i * SLICE_LANES + lane % SLICE_LANES];
      }
      let row = first_row + 4u * quad + slice;
      if (row < params.rows) {
        store_softmax(part * params.all_rows + by_query(head, row), column, softmax);
      }
    }
  }
}
