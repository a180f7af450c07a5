// The chunks of float32 rows that are contiguous, aligned, and padded with zeros to whole chunks.

fn OPERAND_chunk(matrix: u32, row: u32, chunk: u32) -> Chunk {
  let at = OPERAND_position(matrix, row, chunk * CHUNK_DEPTH);
  return Chunk(OPERAND_load4(at), OPERAND_load4(at + 4u), OPERAND_load4(at + 8u),
               OPERAND_load4(at + 12u), OPERAND_load4(at + 16u), OPERAND_load4(at + 20u),
               OPERAND_load4(at + 24u), OPERAND_load4(at + 28u));
}
