// The largest magnitude in each block of a matrix. Comparing bits puts NaN on top.
//
// A block is cut into `pieces` of `share` values, and y gets one peak for each piece. A team of
// neighbouring invocations reads a piece; its size is a power of two.

#include "base/workgroup.wgsl" FUNCTION=largest TYPE=u32 COMBINE=max

fn peak_of_piece(piece: u32, member: u32) -> u32 {
  let block = piece / params.pieces;
  let top = block / params.across * params.height;
  let left = block % params.across * params.width;
  let width = min(params.width, params.columns - left);
  let size = min(params.height, params.rows - top) * width;
  let first = min(piece % params.pieces * params.share, size);
  var peak = 0u;
  for (var i = member; i < min(params.share, size - first); i += params.team) {
    let at = (top + (first + i) / width) * params.columns + left + (first + i) % width;
    peak = max(peak, magnitude_bits(x_load(x_at(at))));
  }
  return peak;
}

fn kernel(group: u32, lane: u32) {
  let piece = group * (WORKGROUP_SIZE / params.team) + lane / params.team;
  let member = lane % params.team;
  let own = peak_of_piece(min(piece, params.count - 1u), member);
  let peak = largest_in_teams(lane, params.team, own);
  if (member == 0u && piece < params.count) {
    y_store_word(piece, peak);
  }
}
