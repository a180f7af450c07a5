// Sums up each row of x, and then writes y from that summary. A kernel defines
//
//     fn summarize(quad: Quad) -> Summary
//     fn combine(a: Summary, b: Summary) -> Summary
//     const NOTHING: Summary, which `combine` ignores
//     fn finish(quad: Quad, row: Summary)
//
// Layout:   A team of neighbouring invocations takes a piece of a row, four columns each at a time.
//           Short rows share a workgroup. A row of several pieces is dispatched twice: first to
//           write a summary of each piece to `new_parts`, and then to combine them from `parts`.
// Numerics: The order of combining depends on the length of a row alone.

#include "base/workgroup.wgsl" FUNCTION=combine_all TYPE=Summary COMBINE=combine

alias Summary = vec4<f32>;

// Four neighbours in a row.
struct Quad {
  row: u32,
  column: u32,
  at: u32,           // In x.
  live: vec4<bool>,  // False past the end of the row, where loads give any value.
}

fn quad_at(row: u32, column: u32) -> Quad {
  let live = column + vec4(0u, 1u, 2u, 3u) < vec4(params.columns);
  return Quad(row, column, row * params.columns + column, live);
}

fn live_sum(quad: Quad, values: vec4<f32>) -> f32 {
  let terms = select(vec4(0.0), values, quad.live);
  return (terms.x + terms.y) + (terms.z + terms.w);
}

fn store_quad(quad: Quad, values: vec4<f32>) {
  y_store(quad.at, values.x);
  if (quad.live.y) { y_store(quad.at + 1u, values.y); }
  if (quad.live.z) { y_store(quad.at + 2u, values.z); }
  if (quad.live.w) { y_store(quad.at + 3u, values.w); }
}

fn kernel(group: u32, lane: u32) {
  let team = (group * WORKGROUP_SIZE + lane) / params.team_size;
  let member = lane % params.team_size;
  let row = team / params.pieces;
  let start = team % params.pieces * params.piece_columns;
  let first = start + 4u * member;
  let stride = 4u * params.team_size;
  // A team past the last row has no columns, and only joins the barriers.
  let end = select(0u, min(start + params.piece_columns, params.columns), row < params.rows);

  var summary = NOTHING;
  if (parts_is_present) {
    for (var piece = member; piece < params.pieces; piece += params.team_size) {
      summary = combine(summary, parts_load4(4u * (row * params.pieces + piece)));
    }
  } else {
    for (var column = first; column < end; column += stride) {
      summary = combine(summary, summarize(quad_at(row, column)));
    }
  }
  summary = combine_all_in_teams(lane, params.team_size, summary);

  if (!new_parts_is_present) {
    for (var column = first; column < end; column += stride) {
      finish(quad_at(row, column), summary);
    }
  } else if (member == 0u) {
    new_parts_store4(4u * team, summary);
  }
}
