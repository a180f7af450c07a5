// Rounds the rows of x to int8, a chunk of 32 values to each invocation.
//
// Layout:   The rows of y are padded with zeros to whole chunks. It gets the codes, and `scales`
//           one value for each chunk. Without `scales`, y gets code times scale, in float32.
// Numerics: The CPU's codes and scales, unless the device flushes subnormals. The peak is that of
//           the chunk, or else the row's among `peaks`. One that is not finite gives the
//           scale NaN.

#include "base/int8_rule.wgsl"

// Four values of the row that begins at `start`, with zeros past its end.
fn four_values(start: u32, column: u32) -> vec4<f32> {
  let is_inside = vec4(column) + vec4(0u, 1u, 2u, 3u) < vec4(params.depth);
  return select(vec4(0.0), x_load4(start + column), is_inside);
}

fn peak_bits(row: u32, first: u32) -> u32 {
  var peak = vec4(0u);
  if (peaks_is_present) {
    peak.x = peaks_word(row);
  } else {
    for (var i = 0u; i < 32u; i += 4u) {
      let bits = bitcast<vec4<u32>>(four_values(row * params.depth, first + i));
      peak = max(peak, bits & vec4(~SIGN_BIT));
    }
  }
  return max(max(peak.x, peak.y), max(peak.z, peak.w));
}

fn each(chunk: u32) {
  let row = chunk / params.chunks;
  let first = chunk % params.chunks * 32u;
  let rule = int8_rule(peak_bits(row, first));

  scales_store(chunk, rule.scale);
  for (var i = 0u; i < 32u; i += 4u) {
    let codes = vec4<i32>(round(four_values(row * params.depth, first + i) * rule.multiplier));
    if (scales_is_present) {
      y_store_word((32u * chunk + i) / 4u, pack4xI8(codes));
    } else {
      y_store4(32u * chunk + i, vec4<y_value>(vec4<f32>(codes) * rule.scale));
    }
  }
}
