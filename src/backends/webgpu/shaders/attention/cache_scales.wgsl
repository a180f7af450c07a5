// Where an int8 cache keeps the scale for a column of the vector at `start`: see
// backends/cache_scales.h. Its vectors lie in runs of OPERAND_step.

fn OPERAND_scale_at(start: u32, column: u32) -> u32 {
  let block = start / OPERAND_run_codes * OPERAND_blocks + column / OPERAND_block;
  return params.OPERAND_first_scale + block * OPERAND_step + start % OPERAND_step;
}
