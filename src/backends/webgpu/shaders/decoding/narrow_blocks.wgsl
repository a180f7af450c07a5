// Elements in blocks of any width, each of which looks up its own scale.

#include "decoding/by_fours.wgsl" OPERAND=OPERAND

fn OPERAND_row_start(row: u32) -> u32 { return row; }

fn OPERAND_four(row: u32, columns: vec4<u32>) -> vec4<f32> {
  let bits = OPERAND_element.bits;
  let stream = OPERAND_u32(row * params.OPERAND_pitch + columns.x / 4u * (bits / 2u));
  let codes = (vec4(stream) >> (bits * vec4(0u, 1u, 2u, 3u))) & vec4((1u << bits) - 1u);
  let i = vec4(OPERAND_scale_index(row, columns.x), OPERAND_scale_index(row, columns.y),
               OPERAND_scale_index(row, columns.z), OPERAND_scale_index(row, columns.w));
  return OPERAND_scaled(
      join_bytes(codes),
      vec4(OPERAND_zero_points_load(i.x), OPERAND_zero_points_load(i.y),
           OPERAND_zero_points_load(i.z), OPERAND_zero_points_load(i.w)),
      vec4(OPERAND_scale(i.x), OPERAND_scale(i.y), OPERAND_scale(i.z), OPERAND_scale(i.w)));
}
