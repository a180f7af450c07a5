// Appends the block of a vector of SOURCE that begins at column `first` to the cache TARGET.

#include "base/int8_rule.wgsl"

fn round_to_TARGET(head: u32, item: u32, first: u32) {
  let end = min(first + TARGET_block, params.SOURCE_size);
  let source = SOURCE_start(head, item);
  var peak = vec4(0u);
  for (var column = first; column < end; column += 4u) {
    peak = max(peak, bitcast<vec4<u32>>(SOURCE_four(source, column)) & vec4(~SIGN_BIT));
  }
  let rule = int8_rule(max(max(peak.x, peak.y), max(peak.z, peak.w)));

  let start = TARGET_start(head, params.position + item);
  scales_store(TARGET_scale_at(start, first), rule.scale);
  for (var column = first; column < end; column += 4u) {
    let codes = vec4<i32>(round(SOURCE_four(source, column) * rule.multiplier));
    if (TARGET_step == 1u) {
      TARGET_store4(start + column, codes);
    } else {
      for (var c = 0u; c < 4u && column + c < end; c++) {
        TARGET_store(TARGET_at(start, column + c), codes[c]);
      }
    }
  }
}
