// Converts elements as the CPU does. Floats that become integers have been checked to fit.

// The 31 leading bits of the magnitude of `a`, the last of them set if any after it is, and the
// power of two that the first stands for.
fn leading_bits(a: Long) -> vec2<u32> {
  var m = select(a, long_negate(a), long_is_negative(a));
  let is_small = m.y == 0u;
  m = select(m, Long(0u, m.x), is_small);
  let zeros = countLeadingZeros(m.y) & 31u;
  let top = (m.y << zeros) | ((m.x >> 1u) >> (31u - zeros));
  let sticky = u32((m.x << zeros) != 0u) | (top & 1u);
  return vec2((top >> 1u) | sticky, select(63u, 31u, is_small) - zeros);
}

// `significand` has its leading one, which adds the last 1 to the exponent's bias.
fn assemble(a: Long, power: u32, significand: u32) -> f32 {
  let bits = (a.y & SIGN_BIT) | (((power + 126u) << 23u) + significand);
  return from_bits(select(bits, 0u, all(a == Long())));
}

fn long_to_float(a: Long) -> f32 {
  let leading = leading_bits(a);
  return assemble(a, leading.y, round_off(leading.x, 7u));
}

// Rounds to odd, so that narrowing to 16 bits rounds as if from the integer itself.
fn long_to_half(a: Long) -> f32 {
  let leading = leading_bits(a);
  return assemble(a, leading.y, (leading.x >> 7u) | u32((leading.x & 127u) != 0u));
}

fn long_to_bool(a: Long) -> i32 { return i32(any(a != Long())); }
fn long_to_int(a: Long) -> i32 { return bitcast<i32>(a.x); }
fn long_to_long(a: Long) -> Long { return a; }

fn int_to_float(a: i32) -> f32 { return long_to_float(long_from(a)); }
fn int_to_half(a: i32) -> f32 { return long_to_half(long_from(a)); }
fn int_to_bool(a: i32) -> i32 { return a; }
fn int_to_int(a: i32) -> i32 { return a; }
fn int_to_long(a: i32) -> Long { return long_from(a); }

fn float_to_float(a: f32) -> f32 { return a; }
fn float_to_half(a: f32) -> f32 { return a; }
fn float_to_bool(a: f32) -> i32 { return i32(magnitude_bits(a) != 0u); }
fn float_to_int(a: f32) -> i32 { return i32(a); }

fn float_to_long(a: f32) -> Long {
  // Each step is exact.
  let high = floor(abs(a) * 0x1p-32f);
  let magnitude = Long(u32(abs(a) - high * 0x1p32f), u32(high));
  return select(magnitude, long_negate(magnitude), a < 0.0);
}

fn element(i: u32) -> y_value {
  return SOURCE_to_TARGET(x_load(x_at(i)));
}
