// The exponential and the hyperbolic functions.

#include "arithmetic/division.wgsl"

const LN_2 = 0xB17217F8u;  // In units of 2^-32.

// 2^twos * e^(rest / 2^32), where the last exponent is at most ln(2) / 2 in magnitude.
struct Power {
  twos: i32,
  rest: i32,
}

// e^x. Whole numbers wrap out of the difference, which is known to be small.
fn power_of_e(x: f32) -> Power {
  let bounded = select(with_sign(110.0, sign_bit(x)), x, is_within(x, 110.0));
  let twos = i32(round(bounded * 1.442695));
  let fraction = u32(i32((bounded - round(bounded)) * 0x1p31f)) << 1u;
  return Power(twos, i32(fraction - u32(twos) * LN_2));
}

// e^r - 1 - r, by Taylor's series.
fn exp_tail(r: f32) -> f32 {
  let high = 1.0 / 120.0 + r * (1.0 / 720.0 + r * (1.0 / 5040.0 + r * (1.0 / 40320.0)));
  return r * r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * high)));
}

// e^(rest / 2^32) - 1, in units of 2^-30.
fn growth(rest: i32) -> i32 {
  return (rest >> 2u) + i32(exp_tail(f32(rest) * 0x1p-32f) * 0x1p30f);
}

fn value_of(power: Power) -> f32 {
  return compose(u32((1 << 30u) + growth(power.rest)), power.twos - 30);
}

fn float_exp(x: f32) -> f32 { return select(value_of(power_of_e(x)), x, is_nan(x)); }

fn float_expm1(x: f32) -> f32 {
  if (is_within(x, 0.35)) {
    return select(x + exp_tail(x), x, is_tiny(x));
  }
  return float_exp(x) - 1.0;
}

// e^|x| / 2, which is finite a little beyond e^|x|.
fn half_exp(x: f32) -> f32 {
  let power = power_of_e(float_abs(x));
  return select(value_of(Power(power.twos - 1, power.rest)), x, is_nan(x));
}

fn float_sinh(x: f32) -> f32 {
  if (is_tiny(x) || !is_within(x, 10.0)) {
    return select(with_sign(half_exp(x), sign_bit(x)), x, is_tiny(x));
  }
  let grown = float_expm1(abs(x));
  return with_sign(0.5 * (grown + float_divide(grown, grown + 1.0)), sign_bit(x));
}

fn float_cosh(x: f32) -> f32 {
  let half = half_exp(x);
  return half + float_divide(0.25, half);
}

fn float_tanh(x: f32) -> f32 {
  if (is_tiny(x) || is_nan(x)) {
    return x;
  }
  let shrunk = float_expm1(-2.0 * abs(x));
  return with_sign(float_divide(shrunk, shrunk + 2.0), sign_bit(x));
}
