// Writing elements of up to 32 bits. Floats round to nearest even, and integers wrap.

// The stored form of `value`, in the low bits.
fn OPERAND_encode(value: OPERAND_value) -> u32 {
  return DTYPE_encode(value);
}

// Word `i` of an operand that starts at a multiple of 4 bytes.
fn OPERAND_store_word(i: u32, word: u32) {
  OPERAND_put0((params.OPERAND_origin >> 2u) + i, word);
}

// Only the bits of that word under `mask`.
fn OPERAND_store_bits(i: u32, mask: u32, bits: u32) {
  OPERAND_merge0((params.OPERAND_origin >> 2u) + i, mask, bits);
}

// An element narrower than a word takes two atomic operations.
fn OPERAND_store(i: u32, value: OPERAND_value) {
  if (OPERAND_itemsize == 4u) {
    OPERAND_store_word(i, DTYPE_encode(value));
    return;
  }
  let at = params.OPERAND_origin + i * OPERAND_itemsize;
  let shift = 8u * (at & 3u);
  let mask = 0xFFFFFFFFu >> (32u - 8u * OPERAND_itemsize);
  OPERAND_merge0(at >> 2u, mask << shift, DTYPE_encode(value) << shift);
}

// Elements i to i + 3, as whole words where they start one.
fn OPERAND_store4(i: u32, values: vec4<OPERAND_value>) {
  let at = params.OPERAND_origin + i * OPERAND_itemsize;
  if (OPERAND_itemsize == 4u || (at & 3u) != 0u) {
    OPERAND_store(i, values.x);
    OPERAND_store(i + 1u, values.y);
    OPERAND_store(i + 2u, values.z);
    OPERAND_store(i + 3u, values.w);
    return;
  }
  let bits = vec4(DTYPE_encode(values.x), DTYPE_encode(values.y), DTYPE_encode(values.z),
                  DTYPE_encode(values.w));
  if (OPERAND_itemsize == 2u) {
    OPERAND_put0(at >> 2u, bits.x | (bits.y << 16u));
    OPERAND_put0((at >> 2u) + 1u, bits.z | (bits.w << 16u));
  } else {
    OPERAND_put0(at >> 2u, bits.x | (bits.y << 8u) | (bits.z << 16u) | (bits.w << 24u));
  }
}
