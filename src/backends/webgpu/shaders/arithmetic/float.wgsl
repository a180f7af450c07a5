// The simple ops of floats. Signs and order come from the bits, and so hold for NaN, zeros and
// subnormals on every device.

fn with_sign(x: f32, sign: u32) -> f32 { return from_bits(magnitude_bits(x) | sign); }
fn is_zero(x: f32) -> bool { return magnitude_bits(x) == 0u; }
fn is_infinite(x: f32) -> bool { return magnitude_bits(x) == INFINITY_BITS; }
// Neither zero, infinity nor NaN.
fn is_regular(x: f32) -> bool { return !is_zero(x) && is_finite(x); }

// Whether |x| < limit, which it is not for NaN.
fn is_within(x: f32, limit: f32) -> bool { return magnitude_bits(x) < magnitude_bits(limit); }

// Whether the square of x vanishes beside 1.
fn is_tiny(x: f32) -> bool { return is_within(x, 0x1p-25f); }

// Numbers order as these do, and both zeros give 0.
fn ordinal(x: f32) -> i32 {
  return select(i32(magnitude_bits(x)), -i32(magnitude_bits(x)), sign_bit(x) != 0u);
}

fn are_ordered(a: f32, b: f32) -> bool { return !is_nan(a) && !is_nan(b); }

fn float_equal(a: f32, b: f32) -> bool { return are_ordered(a, b) && ordinal(a) == ordinal(b); }
fn float_not_equal(a: f32, b: f32) -> bool { return !float_equal(a, b); }
fn float_less(a: f32, b: f32) -> bool { return are_ordered(a, b) && ordinal(a) < ordinal(b); }
fn float_less_equal(a: f32, b: f32) -> bool { return float_less(a, b) || float_equal(a, b); }

fn float_maximum(a: f32, b: f32) -> f32 { return select(b, a, float_less(b, a) || is_nan(a)); }
fn float_minimum(a: f32, b: f32) -> f32 { return select(b, a, float_less(a, b) || is_nan(a)); }

fn float_negative(x: f32) -> f32 { return from_bits(bitcast<u32>(x) ^ SIGN_BIT); }
fn float_abs(x: f32) -> f32 { return with_sign(x, 0u); }
fn float_sign(x: f32) -> f32 { return select(f32(sign(ordinal(x))), x, is_nan(x)); }

// Rounds as x does, but is not subnormal, which a device might take for zero.
fn unflushed(x: f32) -> f32 {
  return select(x, with_sign(0.25, sign_bit(x)), is_tiny(x) && !is_zero(x));
}

fn float_floor(x: f32) -> f32 { return with_sign(floor(unflushed(x)), sign_bit(x)); }
fn float_ceil(x: f32) -> f32 { return with_sign(ceil(unflushed(x)), sign_bit(x)); }
fn float_trunc(x: f32) -> f32 { return with_sign(trunc(x), sign_bit(x)); }
fn float_round(x: f32) -> f32 { return with_sign(round(x), sign_bit(x)); }

fn float_add(a: f32, b: f32) -> f32 { return a + b; }
fn float_subtract(a: f32, b: f32) -> f32 { return a - b; }
fn float_multiply(a: f32, b: f32) -> f32 { return a * b; }
