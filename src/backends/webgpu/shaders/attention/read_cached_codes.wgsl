// As read.wgsl, for an int8 cache: gives each code times its scale.

#include "attention/several.wgsl" OPERAND=OPERAND

alias OPERAND_value = f32;

fn OPERAND_scale(start: u32, column: u32) -> f32 {
  return OPERAND_factors_load(OPERAND_scale_at(start, column));
}

fn OPERAND_element(start: u32, column: u32) -> f32 {
  let code = OPERAND_codes_float(OPERAND_at(start, column));
  return select(0.0, code * OPERAND_scale(start, column), column < params.OPERAND_size);
}

// `column` is a multiple of 4.
fn OPERAND_four(start: u32, column: u32) -> vec4<f32> {
  let columns = column + vec4(0u, 1u, 2u, 3u);
  var codes: vec4<i32>;
  if (OPERAND_step == 1u) {
    codes = OPERAND_codes_load4(start + column);
  } else {
    let at = start + columns * OPERAND_step;
    codes = vec4(OPERAND_codes_load(at.x), OPERAND_codes_load(at.y), OPERAND_codes_load(at.z),
                 OPERAND_codes_load(at.w));
  }
  return select(vec4(0.0), vec4<f32>(codes) * OPERAND_scale(start, column),
                columns < vec4(params.OPERAND_size));
}

// They have been applied already.
fn OPERAND_scales(head: u32, items: vec4<u32>) -> vec4<f32> { return vec4(1.0); }
