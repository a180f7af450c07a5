// Reads the vectors of an input, with zeros past their ends.

#include "attention/several.wgsl" OPERAND=OPERAND

fn OPERAND_element(start: u32, column: u32) -> OPERAND_value {
  return select(OPERAND_value(), OPERAND_load(OPERAND_at(start, column)),
                column < params.OPERAND_size);
}

// `column` is a multiple of 4.
fn OPERAND_four(start: u32, column: u32) -> vec4<OPERAND_value> {
  if (OPERAND_is_aligned && params.OPERAND_has_quads != 0u) {
    return select(vec4<OPERAND_value>(), OPERAND_load4(start + column),
                  column + vec4(0u, 1u, 2u, 3u) < vec4(params.OPERAND_size));
  }
  return vec4(OPERAND_element(start, column), OPERAND_element(start, column + 1u),
              OPERAND_element(start, column + 2u), OPERAND_element(start, column + 3u));
}

// For int8 codes, whose scale follows them.
fn OPERAND_scales(head: u32, items: vec4<u32>) -> vec4<f32> {
  let at = OPERAND_starts(head, items) + params.OPERAND_size;
  return bitcast<vec4<f32>>(
      vec4(OPERAND_word(at.x), OPERAND_word(at.y), OPERAND_word(at.z), OPERAND_word(at.w)));
}
