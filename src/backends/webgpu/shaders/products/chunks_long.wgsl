// The chunks of int64 rows.

fn OPERAND_chunk(matrix: u32, row: u32, chunk: u32) -> Chunk {
  return OPERAND_load(OPERAND_position(matrix, row, chunk));
}
