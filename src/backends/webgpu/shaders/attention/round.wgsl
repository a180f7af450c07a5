// Rounds each vector of x to int8 codes, four to a word, followed by their scale. A line of lanes
// takes a vector.

#include "attention/codes.wgsl"
#include "attention/lanes.wgsl"

fn kernel(group: u32, lane: u32) {
  let index = group * SIDE + lane / SIDE;
  let start = x_start(index / params.x_count, index % params.x_count);
  var own = vec4(0.0);
  for (var word = lane % SIDE; word < params.words; word += SIDE) {
    own = larger_magnitude(own, x_four(start, 4u * word));
  }
  let peaks = line_magnitude(lane, own);
  let pairs = larger_magnitude(peaks, peaks.yxwz);
  let peak = larger_magnitude(pairs, pairs.zwxy).x;
  if (index >= params.vectors) {
    return;
  }

  let first = index * (params.words + 1u);
  for (var word = lane % SIDE; word < params.words; word += SIDE) {
    codes_store(first + word, pack_codes(x_four(start, 4u * word), peak));
  }
  if (lane % SIDE == 0u) {
    codes_store(first + params.words, bitcast<i32>(scale_for(peak)));
  }
}
