// A function for each GGUF type, which reads the 32 values that are that `part` of a block.

// A float16 of the rest, for both halves of a chunk.
fn OPERAND_half(block: u32, byte: u32) -> vec2<f32> {
  return vec2(float16_decode(OPERAND_rest(block, byte)));
}

// `count` bits from bit `first`, of each of the 32 bytes from that quad of the body.
fn OPERAND_plane(block: u32, quad: u32, first: u32, count: u32) -> ChunkCodes {
  return array(byte_fields(OPERAND_body(block, quad), first, count),
               byte_fields(OPERAND_body(block, quad + 1u), first, count));
}

// Codes whose fifth bits are in the rest, from `byte` on.
fn OPERAND_five_bits(block: u32, byte: u32) -> ChunkCodes {
  let high = array(spread_ones(OPERAND_rest(block, byte)),
                   spread_ones(OPERAND_rest(block, byte + 2u)));
  return with_high_bits(both_nibbles(OPERAND_body(block, 0u)), high, 4u);
}

fn OPERAND_q4_0(block: u32, part: u32) -> Levels {
  return scaled_levels(centered_codes(both_nibbles(OPERAND_body(block, 0u)), 8u),
                       OPERAND_half(block, 0u));
}

fn OPERAND_q4_1(block: u32, part: u32) -> Levels {
  return Levels(both_nibbles(OPERAND_body(block, 0u)), OPERAND_half(block, 0u),
                OPERAND_half(block, 2u));
}

fn OPERAND_q5_0(block: u32, part: u32) -> Levels {
  return scaled_levels(centered_codes(OPERAND_five_bits(block, 2u), 16u), OPERAND_half(block, 0u));
}

fn OPERAND_q5_1(block: u32, part: u32) -> Levels {
  return Levels(OPERAND_five_bits(block, 4u), OPERAND_half(block, 0u), OPERAND_half(block, 2u));
}

fn OPERAND_q8_0(block: u32, part: u32) -> Levels {
  return scaled_levels(OPERAND_plane(block, 0u, 0u, 8u), OPERAND_half(block, 0u));
}

fn OPERAND_q2_k(block: u32, part: u32) -> Levels {
  let pair = pair_of(OPERAND_body(block, 0u), part);
  return Levels(OPERAND_plane(block, 1u + part / 4u * 2u, 2u * (part % 4u), 2u),
                OPERAND_half(block, 0u) * vec2<f32>(pair_fields(pair, 0u, 4u)),
                -(OPERAND_half(block, 2u) * vec2<f32>(pair_fields(pair, 4u, 4u))));
}

fn OPERAND_q3_k(block: u32, part: u32) -> Levels {
  let codes = with_high_bits(OPERAND_plane(block, 2u + part / 4u * 2u, 2u * (part % 4u), 2u),
                             OPERAND_plane(block, 0u, part, 1u), 2u);
  let low = pair_fields(OPERAND_rest(block, 2u * (part % 4u)), part / 4u * 4u, 4u);
  let high = pair_fields(OPERAND_rest(block, 8u + 2u * (part % 2u)), part / 2u * 2u, 2u);
  return scaled_levels(centered_codes(codes, 4u),
                       OPERAND_half(block, 12u) * vec2<f32>(vec2<i32>(low + 16u * high) - 32));
}

fn OPERAND_q4_k(block: u32, part: u32) -> Levels {
  return six_bit_levels(OPERAND_plane(block, 1u + part / 2u * 2u, 4u * (part % 2u), 4u),
                        OPERAND_body(block, 0u), part);
}

fn OPERAND_q5_k(block: u32, part: u32) -> Levels {
  let codes = with_high_bits(OPERAND_plane(block, 3u + part / 2u * 2u, 4u * (part % 2u), 4u),
                             OPERAND_plane(block, 1u, part, 1u), 4u);
  return six_bit_levels(codes, OPERAND_body(block, 0u), part);
}

fn OPERAND_q6_k(block: u32, part: u32) -> Levels {
  let low = OPERAND_plane(block, part / 4u * 4u + 2u * (part % 2u), 2u * (part & 2u), 4u);
  let high = OPERAND_plane(block, 8u + part / 4u * 2u, 2u * (part % 4u), 2u);
  let scales = split_int8(pair_of(OPERAND_body(block, 12u), part)).xy;
  return scaled_levels(centered_codes(with_high_bits(low, high, 4u), 32u),
                       OPERAND_half(block, 0u) * scales);
}

fn OPERAND_iq4_nl(block: u32, part: u32) -> Levels {
  return scaled_levels(look_up_codes(NON_LINEAR_LEVELS, both_nibbles(OPERAND_body(block, part))),
                       OPERAND_half(block, 0u));
}

fn OPERAND_iq4_xs(block: u32, part: u32) -> Levels {
  let low = (OPERAND_rest(block, 4u + part / 4u * 2u) >> (4u * (part % 4u))) & 15u;
  let high = (OPERAND_rest(block, 2u) >> (2u * part)) & 3u;
  let levels = OPERAND_iq4_nl(block, part);
  return scaled_levels(levels.codes, levels.scales * f32(i32(low + 16u * high) - 32));
}
