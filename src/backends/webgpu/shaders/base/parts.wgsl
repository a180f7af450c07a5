// Floats as integers times powers of two. The steps of a function that must not lose bits are
// taken in this form, which no compiler reorders and no device flushes.

// digits * 2^exponent.
struct Parts {
  digits: u32,
  exponent: i32,
}

// The magnitude of a finite x, with 24 digits unless it is zero.
fn parts_of(x: f32) -> Parts {
  let field = max(magnitude_bits(x) >> 23u, 1u);
  let digits = magnitude_bits(x) - ((field - 1u) << 23u);
  let shift = countLeadingZeros(digits) - 8u;
  return Parts(digits << shift, i32(field) - 150 - i32(shift));
}

// The float nearest to digits * 2^exponent, for digits below 2^31.
fn compose(digits: u32, exponent: i32) -> f32 {
  let shift = countLeadingZeros(digits) - 1u;
  let field = exponent - i32(shift) + 157;
  let dropped = 7u + u32(max(1 - field, 0));
  // The leading digit adds the last 1 to the exponent's field.
  let bits = (u32(clamp(field, 1, 255) - 1) << 23u) + round_off(digits << shift, dropped);
  return from_bits(select(min(bits, INFINITY_BITS), 0u, digits == 0u || dropped > 31u));
}
