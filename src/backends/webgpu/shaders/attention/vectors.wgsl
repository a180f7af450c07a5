// Where an operand keeps the vector of each row or key of a head: see `Vectors` on the host. An
// item past the end is the last one.

fn OPERAND_start(head: u32, item: u32) -> u32 {
  let i = min(item, params.OPERAND_count - 1u);
  // A constant where it can be, since GPUs divide slowly.
  let run = select(params.OPERAND_run, OPERAND_fixed_run, OPERAND_fixed_run > 0u);
  return head / params.key_heads * params.OPERAND_batch_stride +
         head % params.key_heads * params.OPERAND_head_stride +
         i / run * params.OPERAND_run_stride + i % run * params.OPERAND_item_stride;
}

fn OPERAND_at(start: u32, column: u32) -> u32 {
  return start + column * OPERAND_step;
}
