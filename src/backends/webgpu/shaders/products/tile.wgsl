// An operand's step in workgroup memory.

var<workgroup> OPERAND_tile: array<Piece, TILE * STEP_PIECES>;

fn OPERAND_staged(block: u32, piece: u32) -> Block {
  return Block(OPERAND_tile[slot(block, piece, 0u)], OPERAND_tile[slot(block, piece, 1u)],
               OPERAND_tile[slot(block, piece, 2u)], OPERAND_tile[slot(block, piece, 3u)]);
}
