// IEEE division, in integers: WGSL's own may be off by 2.5 ulp, and may flush subnormals.

// A finite magnitude as a significand with bit 23 set, and its biased exponent. That of a subnormal
// is below 1.
fn normalize_magnitude(bits: u32) -> vec2<i32> {
  let shift = max(countLeadingZeros(bits), 8u) - 8u;
  return vec2(i32(((bits << shift) & 0x7FFFFFu) | 0x800000u),
              i32(max(bits >> 23u, 1u)) - i32(shift));
}

// a / b, rounded to nearest even. It takes no loop iterations.
fn divide_exactly(a: f32, b: f32) -> f32 {
  let top = magnitude_bits(a);
  let bottom = magnitude_bits(b);
  let dividend = normalize_magnitude(top);
  let divisor = normalize_magnitude(bottom);
  let is_below_one = dividend.x < divisor.x;
  let exponent = dividend.y - divisor.y + 127 - i32(is_below_one);

  // Long division, a byte at a time, gives 25 bits. A 26th says whether anything is left.
  let d = u32(divisor.x);
  let first = ((u32(dividend.x) << u32(is_below_one)) - d) << 8u;
  let second = (first % d) << 8u;
  let third = (second % d) << 8u;
  let quotient = (1u << 25u) | ((first / d) << 17u) | ((second / d) << 9u) | ((third / d) << 1u) |
                 u32(third % d != 0u);

  // The leading one adds the last 1 to the exponent, and a subnormal has lost it.
  let significand = round_off(quotient, u32(clamp(3 - exponent, 2, 31)));
  var bits = min((u32(clamp(exponent, 1, 255) - 1) << 23u) + significand, INFINITY_BITS);

  let is_zero = top == 0u || bottom == INFINITY_BITS;
  let is_infinite = top == INFINITY_BITS || bottom == 0u;
  bits = select(select(bits, INFINITY_BITS, is_infinite), 0u, is_zero);
  bits = select(bits, NAN_BITS, (is_zero && is_infinite) || max(top, bottom) > INFINITY_BITS);
  return from_bits(bits | (sign_bit(a) ^ sign_bit(b)));
}
