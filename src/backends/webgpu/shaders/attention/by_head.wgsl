// Turns a place in [B, R, Hq] into that in [B, Hq, R].

fn by_head(index: u32) -> u32 {
  let position = index / params.query_heads;
  let head = position / params.queries * params.query_heads + index % params.query_heads;
  return head * params.queries + position % params.queries;
}
