// An operand as bytes, counted from its start. Reading past its end is harmless, and gives any value.

const OPERAND_itemsize = DTYPE_itemsize;
// f32 for the floats, Long for int64, and i32 for the rest.
alias OPERAND_value = DTYPE_value;

// Word `i` of an operand that starts at a multiple of 4 bytes.
fn OPERAND_word(i: u32) -> u32 {
  return OPERAND_fetch0((params.OPERAND_origin >> 2u) + i);
}

// The bytes from `byte` to the end of their word, in the low bits.
fn OPERAND_from(byte: u32) -> u32 {
  let at = params.OPERAND_origin + byte;
  return OPERAND_fetch0(at >> 2u) >> (8u * (at & 3u));
}

fn OPERAND_u8(byte: u32) -> u32 {
  return OPERAND_from(byte) & 0xFFu;
}

// At an even address.
fn OPERAND_u16(byte: u32) -> u32 {
  return OPERAND_from(byte) & 0xFFFFu;
}

// At any address.
fn OPERAND_u32(byte: u32) -> u32 {
  let at = params.OPERAND_origin + byte;
  let shift = 8u * (at & 3u);
  // For an aligned address these are the same word, and both shifts are 0.
  let last = OPERAND_fetch0((at + 3u) >> 2u);
  return (OPERAND_fetch0(at >> 2u) >> shift) | (last << ((32u - shift) & 31u));
}
