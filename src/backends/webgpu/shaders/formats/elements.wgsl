// The codes of single numbers, as formats/elements.h has them.

#include "decoding/chunks.wgsl"

struct ElementTraits { bits: u32, mantissa_bits: u32, bias: u32, largest: f32 }

const e4m3_traits = ElementTraits(8u, 3u, 7u, 448.0);
const e5m2_traits = ElementTraits(8u, 2u, 15u, 57344.0);
const e2m3_traits = ElementTraits(6u, 3u, 1u, 7.5);
const e3m2_traits = ElementTraits(6u, 2u, 3u, 28.0);
const e2m1_traits = ElementTraits(4u, 1u, 1u, 6.0);
const e8m0_traits = ElementTraits(8u, 0u, 127u, 0x1p127f);
const int8_traits = ElementTraits(8u, 0u, 0u, 127.0);
const int4_traits = ElementTraits(4u, 0u, 0u, 7.0);

fn is_integer_element(element: ElementTraits) -> bool { return element.bias == 0u; }
fn is_e8m0(element: ElementTraits) -> bool { return element.bias == 127u; }
fn is_fp8(element: ElementTraits) -> bool {
  return element.bits == 8u && element.mantissa_bits != 0u;
}

// Twice each E2M1 value, as int8.
const DOUBLED_E2M1 = vec4(0x03020100u, 0x0C080604u, 0xFDFEFF00u, 0xF4F8FAFCu);

// Each is the high byte of a normal float16, or of zero, so all four are made at once. A product
// with 4-bit weights has the least time to spend on each.
fn decode_e2m1(word: u32) -> vec4<f32> {
  let magnitudes = word & (7u * EACH_BYTE);
  let from_half = ((magnitudes + 7u * EACH_BYTE) >> 3u) & EACH_BYTE;
  let from_one = ((magnitudes + 6u * EACH_BYTE) >> 3u) & EACH_BYTE;
  let bytes = from_half * 0x38u + 2u * (magnitudes & (from_one * 7u)) + 16u * (word ^ magnitudes);
  return vec4(unpack2x16float((bytes << 8u) & 0xFF00FF00u), unpack2x16float(bytes & 0xFF00FF00u))
      .xzyw;
}

// The values of four codes, a byte each. Every step is exact, and none meets a subnormal.
fn decode_elements(element: ElementTraits, word: u32) -> vec4<f32> {
  let codes = split_bytes(word);
  if (is_integer_element(element)) {
    return select(split_int8(word), vec4<f32>(vec4<i32>(codes) - 8), element.bits == 4u);
  }
  if (element.bits == 4u) {
    return decode_e2m1(word);
  }
  if (is_e8m0(element)) {
    // 2^-127 is subnormal, and its one bit also turns infinity into NaN.
    let is_end = ((codes + 1u) & vec4(0xFEu)) == vec4(0u);
    return bitcast<vec4<f32>>((codes << vec4(23u)) | select(vec4(0u), vec4(0x400000u), is_end));
  }
  let sign = 1u << (element.bits - 1u);
  let magnitudes = codes & vec4(sign - 1u);
  let normal = (magnitudes << vec4(23u - element.mantissa_bits)) + ((127u - element.bias) << 23u);
  // Read as normal, a subnormal code has a leading one too many and an exponent one too low.
  let subnormal = 2.0 * bitcast<vec4<f32>>(normal) - from_bits((128u - element.bias) << 23u);
  var bits = min(normal, bitcast<vec4<u32>>(subnormal));
  if (is_fp8(element)) {
    let first_special = select(0x7Cu, 0x7Fu, element.mantissa_bits == 3u);
    bits = select(bits, bits | vec4(INFINITY_BITS), magnitudes >= vec4(first_special));
  }
  return bitcast<vec4<f32>>(bits | ((codes & vec4(sign)) << vec4(32u - element.bits)));
}

// A scale from its stored form, which is in the low bits.
fn float32_scale(bits: u32) -> f32 { return from_bits(bits); }
fn e8m0_scale(bits: u32) -> f32 { return decode_elements(e8m0_traits, bits).x; }
fn e4m3_scale(bits: u32) -> f32 { return decode_elements(e4m3_traits, bits).x; }

// Keeps a compiler from regrouping the product `x` with the next one. `zero` is a parameter, which
// it cannot know to be 0.
fn as_rounded(x: f32, zero: u32) -> f32 { return from_bits(bitcast<u32>(x) | zero); }
