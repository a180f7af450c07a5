// IEEE division, in integers: WGSL's own may be off by 2.5 ulp, and may flush subnormals.

#include "base/parts.wgsl"

// a / b, rounded to nearest even. It takes no loop iterations.
fn divide_exactly(a: f32, b: f32) -> f32 {
  let dividend = parts_of(a);
  let divisor = parts_of(b);
  let shift = u32(dividend.digits < divisor.digits);

  // Long division, a byte at a time, gives 25 bits. A 26th says whether anything is left.
  let d = divisor.digits;
  let first = ((dividend.digits << shift) - d) << 8u;
  let second = (first % d) << 8u;
  let third = (second % d) << 8u;
  let quotient = (1u << 25u) | ((first / d) << 17u) | ((second / d) << 9u) | ((third / d) << 1u) |
                 u32(third % d != 0u);
  let exponent = dividend.exponent - divisor.exponent - i32(shift) - 25;
  var bits = bitcast<u32>(compose(quotient, exponent));

  let top = magnitude_bits(a);
  let bottom = magnitude_bits(b);
  let is_zero = top == 0u || bottom == INFINITY_BITS;
  let is_infinite = top == INFINITY_BITS || bottom == 0u;
  bits = select(select(bits, INFINITY_BITS, is_infinite), 0u, is_zero);
  bits = select(bits, NAN_BITS, (is_zero && is_infinite) || max(top, bottom) > INFINITY_BITS);
  return from_bits(bits | (sign_bit(a) ^ sign_bit(b)));
}
