// Which keys a query sees, and their scores.
//
// A head is a key head, counted through the whole batch. The query heads that share it are its
// rows, ordered by position and then by head, so that its keys are read once for all of them.
// Scores are in powers of two.

#include "attention/mask.wgsl"

const LOG2_E = 1.4426950408889634;
// The score of a hidden key. It is finite, since a shader compiler may assume that all floats are.
const HIDDEN = -0x1.FFFFFEp127f;

struct Span {
  first: u32,
  end: u32,
}

fn span_within(first: i32, end: i32, count: u32) -> Span {
  return Span(u32(clamp(first, 0, i32(count))), u32(clamp(end, 0, i32(count))));
}

// From the first key that one of `count` rows sees, to the last.
fn keys_seen_by(first_row: u32, count: u32) -> Span {
  let positions = vec2<i32>(vec2(first_row, first_row + count - 1u) / params.group) + params.lag;
  return span_within(positions.x - params.behind, positions.y + params.ahead + 1, params.keys);
}

fn rows_that_see(first_key: u32, count: u32) -> Span {
  let query = i32(first_key) - params.lag;
  let queries = span_within(query - params.ahead, query + i32(count) + params.behind,
                            params.rows / params.group);
  return Span(queries.first * params.group, queries.end * params.group);
}

// Where a row stands in [B, R, Hq].
fn by_query(head: u32, row: u32) -> u32 {
  let position = head / params.key_heads * (params.rows / params.group) + row / params.group;
  let first = (position * params.key_heads + head % params.key_heads) * params.group;
  return first + row % params.group;
}

// For four pairs of a row and a key. Either may be past its end.
fn scores_of(head: u32, rows: vec4<u32>, keys: vec4<u32>, dots: vec4<f32>) -> vec4<f32> {
  let offsets = vec4<i32>(keys) - vec4<i32>(rows / params.group) - params.lag;
  var is_hidden = (offsets < vec4(-params.behind)) | (offsets > vec4(params.ahead)) |
                  (rows >= vec4(params.rows)) | (keys >= vec4(params.keys));
  var scores = dots * params.score_factor;
  if (params.mask_kind != NO_MASK) {
    let heads = head % params.key_heads * params.group + rows % params.group;
    let terms = mask_terms(head / params.key_heads, heads, rows / params.group, keys);
    is_hidden |= hides(terms);
    scores = fma(terms, vec4(LOG2_E), scores);
  }
  return select(scores, vec4(HIDDEN), is_hidden);
}

fn weights_of(scores: vec4<f32>, peaks: vec4<f32>) -> vec4<f32> {
  let is_hidden = bitcast<vec4<u32>>(scores) == vec4(bitcast<u32>(HIDDEN));
  return select(exp2(scores - peaks), vec4(0.0), is_hidden);
}

fn are_zero(x: vec4<f32>) -> vec4<bool> {
  return (bitcast<vec4<u32>>(x) & vec4(~SIGN_BIT)) == vec4(0u);
}

// Zero where the weight is, even for a factor that is not finite.
fn weigh(weights: vec4<f32>, factors: vec4<f32>) -> vec4<f32> {
  return select(weights * factors, vec4(0.0), are_zero(weights));
}

// Adds the weights times each of `four` to that column of `sums`, likewise.
fn add_outer(sums: mat4x4<f32>, weights: vec4<f32>, four: vec4<f32>) -> mat4x4<f32> {
  let skips = are_zero(weights);
  return mat4x4(select(fma(weights, four.xxxx, sums[0]), sums[0], skips),
                select(fma(weights, four.yyyy, sums[1]), sums[1], skips),
                select(fma(weights, four.zzzz, sums[2]), sums[2], skips),
                select(fma(weights, four.wwww, sums[3]), sums[3], skips));
}
