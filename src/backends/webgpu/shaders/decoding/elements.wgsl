// The codes of the formats that store elements and scales apart, and the scales that go with them.

#include "base/exact.wgsl"
#include "decoding/chunks.wgsl"
#include "formats/elements.wgsl"

const OPERAND_element = ELEMENT_traits;

fn OPERAND_codes(row: u32, chunk: u32) -> ChunkCodes {
  // A chunk of 6-bit codes starts at a multiple of 8 bytes only.
  let at = row * params.OPERAND_pitch + ((4u * OPERAND_element.bits * chunk) & ~15u);
  let a = OPERAND_quad(at);
  if (OPERAND_element.bits == 4u) {
    return array(spread_fours(a.xy), spread_fours(a.zw));
  }
  let b = OPERAND_quad(at + 16u);
  if (OPERAND_element.bits == 6u) {
    let is_odd = (chunk & 1u) != 0u;
    return array(spread_sixes(select(a.xyz, vec3(a.zw, b.x), is_odd)),
                 spread_sixes(select(vec3(a.w, b.xy), b.yzw, is_odd)));
  }
  return array(a, b);
}

// A product kernel sums in the device's own arithmetic anyway, and has no time for more.
fn OPERAND_times(a: f32, b: f32) -> f32 {
  if (OPERAND_keeps_subnormals) {
    return multiply_exactly(a, b);
  }
  return as_rounded(a * b, params.OPERAND_zero);
}

// As decode_scales of formats/scales.h.
fn OPERAND_scale(index: u32) -> f32 {
  let stored = SCALE_scale(OPERAND_scales_from(index * OPERAND_scales_itemsize));
  if (!OPERAND_tensor_scale_is_present) {
    return stored;
  }
  let tensor_scale = OPERAND_tensor_scale_load(0u);
  if (OPERAND_divides) {
    return divide_exactly(stored, tensor_scale);
  }
  return OPERAND_times(OPERAND_times(stored, tensor_scale), params.OPERAND_unit);
}

fn OPERAND_scaled(word: u32, zero_points: vec4<f32>, scales: vec4<f32>) -> vec4<f32> {
  let elements = decode_elements(OPERAND_element, word);
  let levels = select(elements, elements - zero_points, OPERAND_zero_points_is_present);
  if (OPERAND_keeps_subnormals) {
    return vec4(multiply_exactly(levels.x, scales.x), multiply_exactly(levels.y, scales.y),
                multiply_exactly(levels.z, scales.z), multiply_exactly(levels.w, scales.w));
  }
  return levels * scales;
}
