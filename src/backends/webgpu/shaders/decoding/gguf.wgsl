// GGUF's block types. A block is a body of whole quads, and a rest of under 16 bytes before or
// after it. Packing gathers each into a plane of its own, so only their addresses differ.
//
// Every product of scales and a level fits in 24 bits. So neither their order nor fusing the last
// with the offset's addition changes a bit.

#include "decoding/chunks.wgsl"
#include "decoding/gguf_levels.wgsl"
#include "decoding/gguf_types.wgsl" OPERAND=OPERAND

// Quad `i` of a block's body.
fn OPERAND_body(block: u32, i: u32) -> vec4<u32> {
  return OPERAND_quad(params.OPERAND_body_start + block * params.OPERAND_body_pitch + 16u * i);
}

// The two bytes of a block's rest from `byte`, which is even.
fn OPERAND_rest(block: u32, byte: u32) -> u32 {
  let at = params.OPERAND_rest_start + block * params.OPERAND_rest_pitch + byte;
  return select(OPERAND_u32(at) & 0xFFFFu, OPERAND_u16(at), OPERAND_is_aligned);
}

fn OPERAND_levels(row: u32, chunk: u32) -> Levels {
  let parts = OPERAND_block / 32u;
  if (32u * chunk >= params.OPERAND_columns) {
    return Levels();
  }
  return OPERAND_FORMAT(row * (params.OPERAND_columns / OPERAND_block) + chunk / parts,
                        chunk % parts);
}

fn OPERAND_four(word: u32, scale: f32, offset: f32) -> vec4<f32> {
  let scaled = split_int8(word) * scale;
  return select(scaled, scaled + offset, OPERAND_has_offsets);
}

fn OPERAND_decode(row: u32, chunk: u32) -> ChunkValues {
  let levels = OPERAND_levels(row, chunk);
  let a = levels.codes[0];
  let b = levels.codes[1];
  let s = levels.scales;
  let o = levels.offsets;
  return array(OPERAND_four(a.x, s.x, o.x), OPERAND_four(a.y, s.x, o.x),
               OPERAND_four(a.z, s.x, o.x), OPERAND_four(a.w, s.x, o.x),
               OPERAND_four(b.x, s.y, o.y), OPERAND_four(b.y, s.y, o.y),
               OPERAND_four(b.z, s.y, o.y), OPERAND_four(b.w, s.y, o.y));
}

fn OPERAND_integers(row: u32, chunk: u32) -> IntegerChunk {
  let levels = OPERAND_levels(row, chunk);
  return IntegerChunk(levels.codes, levels.scales.x);
}
