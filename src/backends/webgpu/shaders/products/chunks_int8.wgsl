#include "products/rows_padded.wgsl" OPERAND=OPERAND

// Rounded activations have a scale for each chunk. Those of other operands are absent.
fn OPERAND_chunk(matrix: u32, row: u32, chunk: u32) -> Chunk {
  let at = OPERAND_chunk_start(matrix, row, chunk);
  return Chunk(OPERAND_quad(at), OPERAND_quad(at + 16u), OPERAND_scales_load(at / CHUNK_DEPTH));
}
