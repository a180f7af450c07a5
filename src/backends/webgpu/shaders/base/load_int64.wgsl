// As load.wgsl, for int64.

fn OPERAND_load(i: u32) -> Long {
  let at = (params.OPERAND_origin + 8u * i) >> 2u;
  return Long(OPERAND_fetch0(at), OPERAND_fetch0(at + 1u));
}
