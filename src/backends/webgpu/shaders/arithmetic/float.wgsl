// The algebraic ops of floats. Signs and order come from the bits, and so hold for NaN, zeros and
// subnormals on every device.

fn with_sign(magnitude: f32, sign: u32) -> f32 { return from_bits(magnitude_bits(magnitude) | sign); }
fn is_zero(x: f32) -> bool { return magnitude_bits(x) == 0u; }

// Numbers order as these do, and both zeros give 0.
fn ordinal(x: f32) -> i32 {
  return select(i32(magnitude_bits(x)), -i32(magnitude_bits(x)), sign_bit(x) != 0u);
}

fn are_ordered(a: f32, b: f32) -> bool { return !is_nan(a) && !is_nan(b); }

fn float_equal(a: f32, b: f32) -> bool { return are_ordered(a, b) && ordinal(a) == ordinal(b); }
fn float_not_equal(a: f32, b: f32) -> bool { return !float_equal(a, b); }
fn float_less(a: f32, b: f32) -> bool { return are_ordered(a, b) && ordinal(a) < ordinal(b); }
fn float_less_equal(a: f32, b: f32) -> bool { return are_ordered(a, b) && ordinal(a) <= ordinal(b); }

fn float_maximum(a: f32, b: f32) -> f32 { return select(b, a, float_less(b, a) || is_nan(a)); }
fn float_minimum(a: f32, b: f32) -> f32 { return select(b, a, float_less(a, b) || is_nan(a)); }

fn float_negative(x: f32) -> f32 { return from_bits(bitcast<u32>(x) ^ SIGN_BIT); }
fn float_abs(x: f32) -> f32 { return with_sign(x, 0u); }
fn float_sign(x: f32) -> f32 { return select(f32(sign(ordinal(x))), x, is_nan(x)); }

fn float_floor(x: f32) -> f32 { return floor(x); }
fn float_ceil(x: f32) -> f32 { return ceil(x); }
fn float_trunc(x: f32) -> f32 { return trunc(x); }
fn float_round(x: f32) -> f32 { return round(x); }

fn float_add(a: f32, b: f32) -> f32 { return a + b; }
fn float_subtract(a: f32, b: f32) -> f32 { return a - b; }
fn float_multiply(a: f32, b: f32) -> f32 { return a * b; }
fn float_divide(a: f32, b: f32) -> f32 { return a / b; }
fn float_sqrt(x: f32) -> f32 { return sqrt(x); }
fn float_rsqrt(x: f32) -> f32 { return inverseSqrt(x); }
