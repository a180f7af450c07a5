// Sine, cosine and tangent of any float. The built-ins promise only 11 bits, and only up to pi.

#include "arithmetic/division.wgsl"
#include "arithmetic/fixed_point.wgsl"

// quarters * pi / 2 + rest, where |rest| <= pi / 4.
struct Angle {
  quarters: u32,
  rest: f32,
}

// 32 digits of 1 / (2 pi), from the one worth 2^(31 - place) down.
fn turn_digits(place: u32) -> u32 {
  const WORDS = array(0u, 0x28BE60DBu, 0x9391054Au, 0x7F09D5F4u, 0x7D4D3770u, 0x36D8A566u,
                      0x4F10E410u, 0x7F9458EAu);
  return shifted_up(Long(WORDS[place / 32u + 1u], WORDS[place / 32u]), place % 32u).y;
}

// |x|, by Payne and Hanek's method: digits of 1 / (2 pi) that give whole turns are skipped, and the
// next 96 give the fraction of a turn in units of 2^-64.
fn angle_of(x: f32) -> Angle {
  const HALF_PI = 0xC90FDAA2u;  // In units of 2^-31.
  if (is_within(x, 0.785)) {
    return Angle(0u, abs(x));
  }
  if (!is_finite(x)) {
    return Angle(0u, not_a_number());
  }
  let parts = parts_of(x);
  let place = u32(parts.exponent + 32);
  let turns = long_add(
      long_multiply(Long(parts.digits, 0u), Long(turn_digits(place + 32u), turn_digits(place))),
      Long(wide_product(parts.digits, turn_digits(place + 64u)).y, 0u));
  let quarters = (turns.y + (1u << 29u)) >> 30u;
  return Angle(quarters, compose_product(turns - Long(0u, quarters << 30u), -62, HALF_PI));
}

// By Taylor's series.
fn sine(quarters: u32, r: f32) -> f32 {
  let z = r * r;
  let odd = 1.0 / 6.0 - z * (1.0 / 120.0 - z * (1.0 / 5040.0 - z * (1.0 / 362880.0)));
  let even = 1.0 / 24.0 - z * (1.0 / 720.0 - z * (1.0 / 40320.0 - z * (1.0 / 3628800.0)));
  let value = select(r - r * z * odd, 1.0 - z * (0.5 - z * even), (quarters & 1u) != 0u);
  return select(value, -value, (quarters & 2u) != 0u);
}

// An odd function with slope 1 at zero, from its `value` at |x|.
fn odd_extension(x: f32, value: f32) -> f32 {
  return select(from_bits(bitcast<u32>(value) ^ sign_bit(x)), x, is_tiny(x));
}

fn float_sin(x: f32) -> f32 {
  let angle = angle_of(x);
  return odd_extension(x, sine(angle.quarters, angle.rest));
}

fn float_cos(x: f32) -> f32 {
  let angle = angle_of(x);
  return sine(angle.quarters + 1u, angle.rest);
}

fn float_tan(x: f32) -> f32 {
  let angle = angle_of(x);
  return odd_extension(x, float_divide(sine(angle.quarters, angle.rest),
                                       sine(angle.quarters + 1u, angle.rest)));
}
