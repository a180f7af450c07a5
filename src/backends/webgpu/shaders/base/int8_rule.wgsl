// How activations are rounded to int8: code = round(value * multiplier).

#include "base/exact.wgsl"

struct Int8Rule {
  scale: f32,
  multiplier: f32,
}

// For values whose largest magnitude has these bits. One that is not finite gives the scale NaN.
fn int8_rule(bits: u32) -> Int8Rule {
  let peak = from_bits(select(bits, bitcast<u32>(1.0f), bits == 0u));
  let scale = select(NAN_BITS, bitcast<u32>(divide_exactly(peak, 127.0)), bits < INFINITY_BITS);
  let multiplier = min(bitcast<u32>(divide_exactly(127.0, peak)), INFINITY_BITS - 1u);
  return Int8Rule(from_bits(scale), from_bits(multiplier));
}
