// Logarithms and powers. Both come from a logarithm in fixed point with about 30 good digits, so
// that a result which a float can hold, such as 6^2 or log10(1000), is exact.

#include "arithmetic/exponential.wgsl"
#include "arithmetic/fixed_point.wgsl"

const LOG_PLACES = 55u;

// atanh(s) / s - 1, by Taylor's series, for |s| <= 0.2.
fn atanh_tail(s: f32) -> f32 {
  let z = s * s;
  return z * (1.0 / 3.0 + z * (1.0 / 5.0 + z * (1.0 / 7.0 + z * (1.0 / 9.0 + z * (1.0 / 11.0)))));
}

// a / b in units of 2^-32, for a < b < 2^26.
fn fixed_quotient(a: u32, b: u32) -> u32 {
  let high = u32(f32(a) / f32(b) * 0x1p20f);
  return (high << 12u) + u32(i32(round(f32(i32((a << 20u) - high * b)) / f32(b) * 0x1p12f)));
}

// log2|x| of a regular x, in units of 2^-LOG_PLACES. With x = 2^n * m and m near 1, it is
// n + 2 / ln(2) * atanh((m - 1) / (m + 1)).
fn fixed_log2(x: f32) -> Long {
  const ONE = 1u << 24u;
  const ROOT_OF_HALF = 0xB504F3u;
  const TWO_OVER_LN_2 = 0xB8AA3B29u;  // In units of 2^-30.
  let parts = parts_of(x);
  let is_doubled = parts.digits <= ROOT_OF_HALF;
  let m = parts.digits << u32(is_doubled);
  let n = parts.exponent + 24 - i32(is_doubled);

  let distance = max(m, ONE) - min(m, ONE);
  let shift = countLeadingZeros(distance) - countLeadingZeros(m + ONE) - 1u;
  let tail = atanh_tail(f32(distance) / f32(m + ONE));
  let factor = TWO_OVER_LN_2 + u32(round(f32(TWO_OVER_LN_2) * tail));
  let product = wide_product(fixed_quotient(distance << shift, m + ONE), factor);
  let fraction = shifted_down(product, 62u + shift - LOG_PLACES);
  return long_add(shifted_up(long_from(n), LOG_PLACES),
                  select(fraction, long_negate(fraction), m < ONE));
}

// `log_of_two` is in units of 2^-31, and sets the base.
fn logarithm(x: f32, log_of_two: u32) -> f32 {
  if (!is_regular(x) || sign_bit(x) != 0u) {
    let limit = select(x, from_bits(SIGN_BIT | INFINITY_BITS), is_zero(x));
    return select(limit, not_a_number(), ordinal(x) < 0);
  }
  return compose_product(fixed_log2(x), -i32(LOG_PLACES), log_of_two);
}

fn float_log(x: f32) -> f32 { return logarithm(x, LN_2 / 2u); }
fn float_log2(x: f32) -> f32 { return logarithm(x, 1u << 31u); }
fn float_log10(x: f32) -> f32 { return logarithm(x, 0x268826A1u); }

fn float_log1p(x: f32) -> f32 {
  if (is_within(x - 0.1, 0.4)) {
    let s = x / (2.0 + x);
    return select(x - s * (x - 2.0 * atanh_tail(s)), x, is_tiny(x));
  }
  return float_log(1.0 + x);
}

// |a|^b, for regular numbers and |a| other than 1.
fn regular_power(a: f32, b: f32) -> f32 {
  let log = fixed_log2(a);
  let zeros = leading_zeros(long_abs(log));
  let parts = parts_of(b);
  // 40 digits by 24, then to units of 2^-32. The least shift leaves a result far out of range.
  let product = long_multiply(shifted_down(shifted_up(long_abs(log), zeros), 24u),
                              Long(parts.digits, 0u));
  let shift = i32(LOG_PLACES + zeros) - 24 - 32 - parts.exponent;
  let size = shifted_down(product, u32(clamp(shift, 20, 63)));
  let twos = select(size, long_negate(size), (log.y & SIGN_BIT) != sign_bit(b));

  let rounds_up = twos.x >> 31u;
  let rest = wide_product(twos.x, LN_2).y - rounds_up * LN_2;
  return value_of(Power(i32(twos.y + rounds_up), i32(rest)));
}

// With C's rules for zeros, infinities and NaN.
fn float_power(a: f32, b: f32) -> f32 {
  // The usual case, unless the square may be subnormal.
  if (float_equal(b, 2.0) && !is_within(a, 0x1p-63f)) {
    return a * a;
  }
  if (is_zero(b) || float_equal(a, 1.0)) {
    return 1.0;
  }
  let is_whole = float_equal(trunc(b), b);
  if (!are_ordered(a, b) || (sign_bit(a) != 0u && is_regular(a) && !is_whole)) {
    return not_a_number();
  }
  let is_odd = is_whole && is_within(b, 0x1p24f) && (i32(b) & 1) != 0;
  let sign = select(0u, sign_bit(a), is_odd);
  if (float_equal(a, -1.0)) {
    return with_sign(1.0, sign);
  }
  if (!is_regular(a) || !is_regular(b)) {
    return from_bits(sign | select(0u, INFINITY_BITS, is_within(a, 1.0) == (sign_bit(b) != 0u)));
  }
  return with_sign(regular_power(a, b), sign);
}
