// Rounding a value to an element, as formats/elements.h does, in integers.

#include "formats/elements.wgsl"

struct Rounded { code: u32, has_saturated: bool }

fn round_to_integer(element: ElementTraits, x: f32) -> Rounded {
  let top = i32(element.largest);
  let bounded = from_bits(min(magnitude_bits(x), magnitude_bits(256.0)) | sign_bit(x));
  let nearest = i32(round(bounded));
  let level = clamp(nearest, -top - 1, top);
  return Rounded(bitcast<u32>(select(level, level + 8, element.bits == 4u)) & 0xFFu,
                 level != nearest);
}

fn round_up_to_power(x: f32) -> Rounded {
  let is_least = bitcast<i32>(x) <= 0x400000;
  let exponent = select((magnitude_bits(x) + 0x7FFFFFu) >> 23u, 0u, is_least);
  return Rounded(select(min(exponent, 254u), 255u, is_nan(x)), exponent > 254u);
}

// As if the element had no largest value.
fn unbounded_code(element: ElementTraits, magnitude: u32) -> u32 {
  let dropped = 23u - element.mantissa_bits;
  let least_normal = 128u - element.bias;
  let exponent = magnitude >> 23u;
  let normal = round_off(magnitude - ((least_normal - 1u) << 23u), dropped);
  let subnormal = round_off((magnitude & 0x7FFFFFu) | 0x800000u,
                            min(dropped + least_normal - exponent, 31u));
  return select(normal, subnormal, exponent < least_normal);
}

fn round_to_float(element: ElementTraits, x: f32) -> Rounded {
  let top = unbounded_code(element, magnitude_bits(element.largest));
  let nearest = unbounded_code(element, magnitude_bits(x));
  let code = select(min(nearest, top), 0x7Fu, is_fp8(element) && is_nan(x));
  return Rounded(code | (sign_bit(x) >> (32u - element.bits)), nearest > top);
}

// The nearest code, ties to even. E8M0 rounds up. NaN gives NaN where there is one.
fn round_to_element(element: ElementTraits, x: f32) -> Rounded {
  if (is_integer_element(element)) {
    return round_to_integer(element, x);
  }
  if (is_e8m0(element)) {
    return round_up_to_power(x);
  }
  return round_to_float(element, x);
}

// The E2M1 value next toward zero from `x` plus `random` / 256 of a step. The product is exact.
fn round_stochastically(x: f32, random: u32) -> f32 {
  const ONE = 0x3F800000u;
  let magnitude = min(magnitude_bits(x), magnitude_bits(6.0));
  let step = 0.5 * from_bits(max(magnitude & INFINITY_BITS, ONE));
  let raised = bitcast<u32>(from_bits(magnitude) + f32(random) * 0x1p-8f * step);
  // From 1 up an element keeps one bit of the mantissa; below there are only 0.5 and 0.
  let small = select(raised & INFINITY_BITS, 0u, raised < magnitude_bits(0.5));
  return from_bits(select(raised & 0x7FC00000u, small, raised < ONE) | sign_bit(x));
}
