// Quotients, square roots and remainders, with the CPU's bits.

#include "arithmetic/float.wgsl"
#include "base/exact.wgsl"

fn float_divide(a: f32, b: f32) -> f32 { return divide_exactly(a, b); }

// The built-in gives an estimate of 25 digits, which its residual corrects. That is small, so its
// low word is all of it.
fn float_sqrt(x: f32) -> f32 {
  if (!is_regular(x) || sign_bit(x) != 0u) {
    return select(x, not_a_number(), ordinal(x) < 0);
  }
  let parts = parts_of(x);
  let shift = 26u - u32(parts.exponent & 1);
  let square = i32(parts.digits << shift);
  let estimate = sqrt(f32(parts.digits) * f32(1u << shift));
  var root = i32(estimate);
  root += i32(round(f32(square - root * root) / (2.0 * estimate)));
  // One more digit tells on which side the true root lies.
  let digits = 2 * root + sign(square - root * root);
  return compose(u32(digits), (parts.exponent - i32(shift)) / 2 - 1);
}

fn float_rsqrt(x: f32) -> f32 { return float_divide(1.0, float_sqrt(x)); }

fn float_rem(a: f32, b: f32) -> f32 {
  if (!is_finite(a) || is_nan(b) || is_zero(b)) {
    return not_a_number();
  }
  if (is_within(a, b)) {
    return a;
  }
  let x = parts_of(a);
  let y = parts_of(b);
  var digits = x.digits % y.digits;
  for (var places = x.exponent - y.exponent; places > 0; places -= 8) {
    digits = (digits << u32(min(places, 8))) % y.digits;
  }
  return with_sign(compose(digits, y.exponent), sign_bit(a));
}

// Whether the quotient that left `rest` was rounded up to get it nearer to zero.
fn went_up(rest: f32, b: f32) -> bool { return is_regular(rest) && sign_bit(rest) != sign_bit(b); }

fn float_remainder(a: f32, b: f32) -> f32 {
  let rest = float_rem(a, b);
  return with_sign(select(rest, rest + b, went_up(rest, b)), sign_bit(b));
}

// floor(a / b) would be one too large where the quotient rounds up to an integer.
fn float_floor_divide(a: f32, b: f32) -> f32 {
  let rest = float_rem(a, b);
  let quotient = round(float_divide(select(a - rest, a, is_zero(b)), b)) - f32(went_up(rest, b));
  return with_sign(quotient, sign_bit(a) ^ sign_bit(b));
}
