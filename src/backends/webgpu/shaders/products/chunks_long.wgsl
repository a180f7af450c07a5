#include "products/rows_padded.wgsl" OPERAND=OPERAND

fn OPERAND_chunk(matrix: u32, row: u32, chunk: u32) -> Chunk {
  return OPERAND_load(OPERAND_chunk_start(matrix, row, chunk));
}
