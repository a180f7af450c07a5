// Plain floats in contiguous rows, each of which starts at a multiple of 16 bytes.

#include "decoding/chunks.wgsl"

// Values `i` to `i` + 3 of those from `start`. Two calls for 16-bit floats share one load.
fn OPERAND_four(start: u32, i: u32) -> vec4<f32> {
  var bits = OPERAND_quad(DTYPE_itemsize * start + ((DTYPE_itemsize * i) & ~15u));
  if (DTYPE_itemsize == 2u) {
    bits = select(bits.xxyy, bits.zzww, (i & 4u) != 0u) >> vec4(0u, 16u, 0u, 16u);
  }
  return vec4(DTYPE_decode(bits.x), DTYPE_decode(bits.y), DTYPE_decode(bits.z),
              DTYPE_decode(bits.w));
}

fn OPERAND_decode(row: u32, chunk: u32) -> ChunkValues {
  let at = OPERAND_row_start(row) + 32u * chunk;
  return first_values(columns_left(params.OPERAND_columns, chunk),
                      array(OPERAND_four(at, 0u), OPERAND_four(at, 4u), OPERAND_four(at, 8u),
                            OPERAND_four(at, 12u), OPERAND_four(at, 16u), OPERAND_four(at, 20u),
                            OPERAND_four(at, 24u), OPERAND_four(at, 28u)));
}
