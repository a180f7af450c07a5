// Several neighbours of an input at once.

// The 16 bytes from `byte` on.
fn OPERAND_quad(byte: u32) -> vec4<u32> {
  if (OPERAND_is_aligned) {
    return OPERAND_fetch_quad0((params.OPERAND_origin + byte) >> 2u);
  }
  let at = params.OPERAND_origin + byte;
  let first = at >> 2u;
  let shift = 8u * (at & 3u);
  let words = vec4(OPERAND_fetch0(first), OPERAND_fetch0(first + 1u), OPERAND_fetch0(first + 2u),
                   OPERAND_fetch0(first + 3u));
  let next = vec4(words.yzw, OPERAND_fetch0(first + 4u));
  // In two steps, since a shift by 32 is one by 0.
  return (words >> vec4(shift)) | ((next << vec4(1u)) << vec4(31u - shift));
}

// Elements i to i + 3.
fn OPERAND_load4(i: u32) -> vec4<OPERAND_value> {
  if (!OPERAND_is_aligned) {
    return vec4(OPERAND_load(i), OPERAND_load(i + 1u), OPERAND_load(i + 2u), OPERAND_load(i + 3u));
  }
  // A negative position has wrapped, so it can be multiplied, but not divided.
  let at = (params.OPERAND_origin + i * OPERAND_itemsize) >> 2u;
  var bits: vec4<u32>;
  if (OPERAND_itemsize == 4u) {
    bits = OPERAND_quad(4u * i);
  } else if (OPERAND_itemsize == 2u) {
    bits = vec2(OPERAND_fetch0(at), OPERAND_fetch0(at + 1u)).xxyy >> vec4(0u, 16u, 0u, 16u);
  } else {
    bits = vec4(OPERAND_fetch0(at)) >> vec4(0u, 8u, 16u, 24u);
  }
  return vec4(DTYPE_decode(bits.x), DTYPE_decode(bits.y), DTYPE_decode(bits.z),
              DTYPE_decode(bits.w));
}
