// Elements whose blocks are a multiple of 16 wide, so that a chunk has two scales at most.

fn OPERAND_decode(row: u32, chunk: u32) -> ChunkValues {
  let codes = OPERAND_codes(row, chunk);
  let first = OPERAND_scale_index(row, 32u * chunk);
  let second = select(OPERAND_scale_index(row, 32u * chunk + 16u), first, OPERAND_has_one_scale);
  let z0 = vec4(OPERAND_zero_points_load(first));
  let z1 = vec4(OPERAND_zero_points_load(second));
  let s0 = vec4(OPERAND_scale(first));
  let s1 = vec4(OPERAND_scale(second));
  return first_values(
      columns_left(params.OPERAND_columns, chunk),
      array(OPERAND_scaled(codes[0].x, z0, s0), OPERAND_scaled(codes[0].y, z0, s0),
            OPERAND_scaled(codes[0].z, z0, s0), OPERAND_scaled(codes[0].w, z0, s0),
            OPERAND_scaled(codes[1].x, z1, s1), OPERAND_scaled(codes[1].y, z1, s1),
            OPERAND_scaled(codes[1].z, z1, s1), OPERAND_scaled(codes[1].w, z1, s1)));
}

// For integers and E2M1, if it has one scale and no zero point.
fn OPERAND_integers(row: u32, chunk: u32) -> IntegerChunk {
  var codes = OPERAND_codes(row, chunk);
  var scale = OPERAND_scale(OPERAND_scale_index(row, 32u * chunk));
  if (!is_integer_element(OPERAND_element)) {
    codes = look_up_codes(DOUBLED_E2M1, codes);
    scale *= 0.5;
  } else if (OPERAND_element.bits == 4u) {
    codes = centered_codes(codes, 8u);
  }
  return IntegerChunk(first_codes(columns_left(params.OPERAND_columns, chunk), codes), scale);
}
