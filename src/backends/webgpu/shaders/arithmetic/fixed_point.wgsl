// Leaving the fixed point in which functions reduce their arguments.

#include "arithmetic/float.wgsl"
#include "arithmetic/long.wgsl"
#include "base/parts.wgsl"

// About signed `value` * 2^exponent * factor / 2^31.
fn compose_product(value: Long, exponent: i32, factor: u32) -> f32 {
  let zeros = leading_zeros(long_abs(value));
  let digits = wide_product(shifted_up(long_abs(value), zeros).y, factor).y >> 1u;
  return with_sign(compose(digits, exponent + 34 - i32(zeros)), value.y & SIGN_BIT);
}
