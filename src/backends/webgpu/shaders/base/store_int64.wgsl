// As store.wgsl, for int64.

fn OPERAND_store(i: u32, value: Long) {
  let at = (params.OPERAND_origin + 8u * i) >> 2u;
  OPERAND_put0(at, value.x);
  OPERAND_put0(at + 1u, value.y);
}
