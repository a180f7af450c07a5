// Which scale a value has. Past the end of a row, it is that of the last value.

fn OPERAND_scale_index(row: u32, column: u32) -> u32 {
  return row / params.OPERAND_block_rows * params.OPERAND_scale_columns +
         min(column, params.OPERAND_columns - 1u) / params.OPERAND_block_columns;
}
