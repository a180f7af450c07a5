// A batch of plain matrices, with any strides.

fn OPERAND_position(matrix: u32, row: u32, column: u32) -> u32 {
  return OPERAND_at(matrix) + row * params.OPERAND_row_step + column * params.OPERAND_column_step;
}
