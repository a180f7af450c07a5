// The inverse trigonometric functions. The built-ins may be thousands of ulps off.

#include "arithmetic/division.wgsl"

// A minimax polynomial on [0, 1].
fn small_arctan(x: f32) -> f32 {
  let z = x * x;
  let high = -0.036314424 + z * (0.013768975 - z * 0.0024500773);
  let middle = 0.1103935 + z * (-0.08676773 + z * (0.06289713 + z * high));
  let tail = -0.3333333 + z * (0.1999979 + z * (-0.14279379 + z * middle));
  return select(x + x * z * tail, x, is_tiny(x));
}

fn float_arctan2(y: f32, x: f32) -> f32 {
  const PI = 3.141592653589793;
  if (!are_ordered(y, x)) {
    return not_a_number();
  }
  let low = from_bits(min(magnitude_bits(x), magnitude_bits(y)));
  let high = from_bits(max(magnitude_bits(x), magnitude_bits(y)));
  let slope = select(select(float_divide(low, high), 1.0, is_infinite(low)), 0.0, is_zero(low));
  let angle = small_arctan(slope);
  let acute = select(angle, PI / 2.0 - angle, is_within(x, y));
  return with_sign(select(acute, PI - acute, sign_bit(x) != 0u), sign_bit(y));
}

// The other leg of a right triangle whose hypotenuse is 1.
fn other_leg(x: f32) -> f32 { return float_sqrt((1.0 - x) * (1.0 + x)); }

fn float_arctan(x: f32) -> f32 { return float_arctan2(x, 1.0); }
fn float_arcsin(x: f32) -> f32 { return float_arctan2(x, other_leg(x)); }
fn float_arccos(x: f32) -> f32 { return float_arctan2(other_leg(x), x); }
