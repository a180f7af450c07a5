// Palettes, as formats/palette.h lays them out. Blocks run on from one row into the next.

#include "decoding/by_fours.wgsl" OPERAND=OPERAND

fn OPERAND_entry(block: u32, i: u32) -> f32 {
  let bits = params.OPERAND_index_bits;
  let palette = block * params.OPERAND_block_bytes;
  // Eight indices fill `bits` bytes, from the most significant bit down.
  let skipped = (i % 8u) * bits;
  let bytes = OPERAND_u32(palette + (DTYPE_itemsize << bits) + i / 8u * bits + skipped / 8u);
  let window = (bytes << 24u) | ((bytes & 0xFF00u) << 8u);
  let index = (window << (skipped % 8u)) >> (32u - bits);
  return DTYPE_decode(OPERAND_u32(palette + index * DTYPE_itemsize));
}

fn OPERAND_four(start: u32, columns: vec4<u32>) -> vec4<f32> {
  let blocks = (start + columns) / params.OPERAND_block;
  let i = start + columns - blocks * params.OPERAND_block;
  return vec4(OPERAND_entry(blocks.x, i.x), OPERAND_entry(blocks.y, i.y),
              OPERAND_entry(blocks.z, i.z), OPERAND_entry(blocks.w, i.w));
}
