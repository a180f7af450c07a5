// Updates of word `i` as an unsigned number. Their order changes no result.

fn OPERAND_atomic_min(i: u32, word: u32) {
  OPERAND_keep_least0((params.OPERAND_origin >> 2u) + i, word);
}

fn OPERAND_atomic_max(i: u32, word: u32) {
  OPERAND_keep_most0((params.OPERAND_origin >> 2u) + i, word);
}
