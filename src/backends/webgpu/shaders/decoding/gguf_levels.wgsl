// A chunk of any GGUF type: int8 codes, with a scale and an offset for each half.

struct Levels { codes: ChunkCodes, scales: vec2<f32>, offsets: vec2<f32> }

// The int8 levels of the IQ4 types.
const NON_LINEAR_LEVELS = vec4(0xBFAD9881u, 0xF6EADDCFu, 0x26190D01u, 0x71594535u);

fn scaled_levels(codes: ChunkCodes, scales: vec2<f32>) -> Levels {
  return Levels(codes, scales, vec2(0.0));
}

// The low halves of 16 bytes, and then the high halves.
fn both_nibbles(quad: vec4<u32>) -> ChunkCodes {
  return array(byte_fields(quad, 0u, 4u), byte_fields(quad, 4u, 4u));
}

fn with_high_bits(low: ChunkCodes, high: ChunkCodes, shift: u32) -> ChunkCodes {
  return array(low[0] | (high[0] << vec4(shift)), low[1] | (high[1] << vec4(shift)));
}

// Of the two low bytes, `count` bits from bit `first`.
fn pair_fields(bytes: u32, first: u32, count: u32) -> vec2<u32> {
  return (vec2(bytes) >> vec2(first, first + 8u)) & vec2((1u << count) - 1u);
}

// Bytes 2 * `part` and the next, in the low bits.
fn pair_of(quad: vec4<u32>, part: u32) -> u32 {
  let words = select(quad.xy, quad.zw, part >= 4u);
  return select(words.x, words.y, (part & 2u) != 0u) >> (16u * (part % 2u));
}

// For Q4_K and Q5_K. The first four scales and mins take six bits of a byte each; the last four
// have their low bits in a third word, and their top two in the spare ones.
fn six_bit_levels(codes: ChunkCodes, header: vec4<u32>, part: u32) -> Levels {
  let bytes = header.yzw >> vec3(8u * (part % 4u));
  let late = ((bytes.zz >> vec2(0u, 4u)) & vec2(15u)) | ((bytes.xy >> vec2(2u)) & vec2(0x30u));
  let both = unpack2x16float(header.x) * vec2<f32>(select(bytes.xy & vec2(63u), late, part >= 4u));
  return Levels(codes, both.xx, -both.yy);
}
