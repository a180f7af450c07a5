// Four vectors of an input at once.

fn OPERAND_starts(head: u32, items: vec4<u32>) -> vec4<u32> {
  return vec4(OPERAND_start(head, items.x), OPERAND_start(head, items.y),
              OPERAND_start(head, items.z), OPERAND_start(head, items.w));
}

// One column of four vectors.
fn OPERAND_elements(starts: vec4<u32>, column: u32) -> vec4<OPERAND_value> {
  return vec4(OPERAND_element(starts.x, column), OPERAND_element(starts.y, column),
              OPERAND_element(starts.z, column), OPERAND_element(starts.w, column));
}
