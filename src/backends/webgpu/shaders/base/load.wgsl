// Elements of up to 32 bits, by their position from the operand's start.

fn OPERAND_load(i: u32) -> OPERAND_value {
  if (OPERAND_itemsize == 4u) {
    return DTYPE_decode(OPERAND_word(i));
  }
  return DTYPE_decode(OPERAND_from(i * OPERAND_itemsize));
}

fn OPERAND_float(i: u32) -> f32 {
  return f32(OPERAND_load(i));
}
