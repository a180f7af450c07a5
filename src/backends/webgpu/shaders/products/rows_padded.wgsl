// Plain rows that are contiguous, aligned, and padded with zeros to whole chunks.

fn OPERAND_chunk_start(matrix: u32, row: u32, chunk: u32) -> u32 {
  return OPERAND_at(matrix) + row * params.OPERAND_row_step + chunk * CHUNK_DEPTH;
}
