// The chunks of int8 rows that are contiguous, aligned, and padded with zeros to whole chunks.

// Rounded activations have a scale for each chunk. Those of other operands are absent.
fn OPERAND_chunk(matrix: u32, row: u32, chunk: u32) -> Chunk {
  let at = OPERAND_position(matrix, row, chunk * CHUNK_DEPTH);
  return Chunk(OPERAND_quad(at), OPERAND_quad(at + 16u), OPERAND_scales_load(at / CHUNK_DEPTH));
}
