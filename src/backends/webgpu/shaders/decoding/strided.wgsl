// Plain floats, with any strides.

#include "decoding/by_fours.wgsl" OPERAND=OPERAND

fn OPERAND_four(start: u32, columns: vec4<u32>) -> vec4<f32> {
  let at = DTYPE_itemsize * (start + columns * bitcast<u32>(params.OPERAND_step));
  return vec4(DTYPE_decode(OPERAND_from(at.x)), DTYPE_decode(OPERAND_from(at.y)),
              DTYPE_decode(OPERAND_from(at.z)), DTYPE_decode(OPERAND_from(at.w)));
}
