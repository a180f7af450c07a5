// A step of floats, kept as they lie in memory: in lines along the depth or, if the operand is
// turned, in lines across its rows. Blocks are turned back in registers, which costs nothing.

#include "products/tile.wgsl" OPERAND=OPERAND

fn OPERAND_keep(line: u32, piece: u32, values: Piece) {
  if (OPERAND_is_turned) {
    OPERAND_tile[slot(piece, line / 4u, line % 4u)] = values;
  } else {
    OPERAND_tile[slot(line / 4u, piece, line % 4u)] = values;
  }
}

fn OPERAND_block(block: u32, piece: u32) -> Block {
  let staged = OPERAND_staged(block, piece);
  if (!OPERAND_is_turned) {
    return staged;
  }
  let turned = transpose(mat4x4(staged[0], staged[1], staged[2], staged[3]));
  return Block(turned[0], turned[1], turned[2], turned[3]);
}
