// IEEE products and quotients, in integers. WGSL's own may flush subnormals or be regrouped, and its
// division may be off by 2.5 ulp.

#include "base/parts.wgsl"

// a * b, rounded to nearest even.
fn multiply_exactly(a: f32, b: f32) -> f32 {
  let x = parts_of(a);
  let y = parts_of(b);

  // By halves of 12 bits. Of the 48 that result, the last 18 only say whether anything is left.
  let high = vec2(x.digits, y.digits) >> vec2(12u);
  let low = vec2(x.digits, y.digits) & vec2(0xFFFu);
  let least = low.x * low.y;
  let middle = high.x * low.y + low.x * high.y + (least >> 12u);
  let is_inexact = ((middle & 63u) | (least & 0xFFFu)) != 0u;
  let product = (((high.x * high.y) << 6u) + (middle >> 6u)) | u32(is_inexact);
  var bits = bitcast<u32>(compose(product, x.exponent + y.exponent + 18));

  let larger = max(magnitude_bits(a), magnitude_bits(b));
  let is_undefined = larger > INFINITY_BITS || min(magnitude_bits(a), magnitude_bits(b)) == 0u;
  bits = select(bits, select(INFINITY_BITS, NAN_BITS, is_undefined), larger >= INFINITY_BITS);
  return from_bits(bits | (sign_bit(a) ^ sign_bit(b)));
}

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
