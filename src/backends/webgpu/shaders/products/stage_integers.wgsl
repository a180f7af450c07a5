// Stages integers, whose pieces are whole chunks. Each lane brings one.

#include "products/tile.wgsl" OPERAND=OPERAND

fn OPERAND_stage(source: Source, depth: u32, lane: u32) {
  let line = lane / STEP_PIECES;
  let piece = lane % STEP_PIECES;
  let row = source.row + line;
  let first = depth + piece * CHUNK_DEPTH;
  var chunk = Chunk();
  if (row < source.end_row && first < source.end_depth) {
    chunk = OPERAND_chunk(source.matrix, row, first / CHUNK_DEPTH);
  }
  OPERAND_tile[slot(line / 4u, piece, line % 4u)] = chunk;
}

fn OPERAND_block(block: u32, piece: u32) -> Block {
  return OPERAND_staged(block, piece);
}
