// The error function and the activations. No exponential has a positive argument, so none
// overflows.

#include "arithmetic/exponential.wgsl"
#include "arithmetic/fixed_point.wgsl"

fn float_sigmoid(x: f32) -> f32 {
  let small = float_exp(with_sign(x, SIGN_BIT));
  return float_divide(select(1.0, small, sign_bit(x) != 0u), 1.0 + small);
}

fn float_silu(x: f32) -> f32 { return x * float_sigmoid(x); }
fn float_swiglu(gate: f32, up: f32) -> f32 { return float_silu(gate) * up; }

// With the constants of primitive::kGeluScale and kGeluCubic.
fn float_gelu_tanh(x: f32) -> f32 {
  return x * float_sigmoid(1.5957691216057308 * (x + 0.044715 * x * x * x));
}

// erfc|x|, with a small relative error until it underflows. The polynomial is a minimax one.
fn erf_tail(x: f32) -> f32 {
  let t = 1.0 / (1.0 + 0.4 * min(abs(x), 11.0));
  let high = 0.09278198 + t * (-0.14454907 + t * 0.042117618);
  let middle = 0.1903803 + t * (0.086790666 + t * (0.077841654 + t * high));
  return t * (0.22564064 + t * (0.22633412 + t * (0.20266216 + t * middle))) * float_exp(-x * x);
}

fn float_erf(x: f32) -> f32 {
  const SLOPE = 0x906EBA82u;  // 2 / sqrt(pi), in units of 2^-31.
  if (is_tiny(x)) {
    let parts = parts_of(x);
    return with_sign(compose_product(Long(parts.digits, 0u), parts.exponent, SLOPE), sign_bit(x));
  }
  if (!is_within(x, 1.0)) {
    return with_sign(1.0 - erf_tail(x), sign_bit(x));
  }
  let z = x * x;
  let high = -0.02685381 + z * (0.0051883226 + z * (-0.0008010145 + z * 7.8536796e-5));
  return x * (1.1283791 + z * (-0.37612626 + z * (0.112835854 + z * high)));
}

fn float_gelu(x: f32) -> f32 {
  let tail = 0.5 * erf_tail(x * 0.7071067811865476);
  return x * select(1.0 - tail, tail, sign_bit(x) != 0u);
}
