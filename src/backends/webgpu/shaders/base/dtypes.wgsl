// How each dtype is stored. `decode` ignores the bits above an element, and `encode` leaves them 0.

#include "base/floats.wgsl"
#include "base/long.wgsl"

alias bool_value = i32;
const bool_itemsize = 1u;
fn bool_decode(bits: u32) -> i32 { return i32((bits & 0xFFu) != 0u); }
fn bool_encode(value: i32) -> u32 { return u32(value != 0); }

alias uint8_value = i32;
const uint8_itemsize = 1u;
fn uint8_decode(bits: u32) -> i32 { return i32(bits & 0xFFu); }
fn uint8_encode(value: i32) -> u32 { return bitcast<u32>(value) & 0xFFu; }

alias int8_value = i32;
const int8_itemsize = 1u;
fn int8_decode(bits: u32) -> i32 { return bitcast<i32>(bits << 24u) >> 24u; }
fn int8_encode(value: i32) -> u32 { return bitcast<u32>(value) & 0xFFu; }

alias int16_value = i32;
const int16_itemsize = 2u;
fn int16_decode(bits: u32) -> i32 { return bitcast<i32>(bits << 16u) >> 16u; }
fn int16_encode(value: i32) -> u32 { return bitcast<u32>(value) & 0xFFFFu; }

alias int32_value = i32;
const int32_itemsize = 4u;
fn int32_decode(bits: u32) -> i32 { return bitcast<i32>(bits); }
fn int32_encode(value: i32) -> u32 { return bitcast<u32>(value); }

alias int64_value = Long;
const int64_itemsize = 8u;

alias float32_value = f32;
const float32_itemsize = 4u;
fn float32_decode(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn float32_encode(value: f32) -> u32 { return bitcast<u32>(value); }

alias bfloat16_value = f32;
const bfloat16_itemsize = 2u;
fn bfloat16_decode(bits: u32) -> f32 { return bitcast<f32>(bits << 16u); }
fn bfloat16_encode(value: f32) -> u32 {
  let bits = bitcast<u32>(value);
  return select(round_off(bits, 16u), (bits >> 16u) | 0x40u, is_nan(value));
}

alias float16_value = f32;
const float16_itemsize = 2u;
fn float16_decode(bits: u32) -> f32 { return unpack2x16float(bits).x; }

// In integers, since pack2x16float may round either way and need not overflow to infinity.
fn float16_encode(value: f32) -> u32 {
  let magnitude = magnitude_bits(value);
  let exponent = magnitude >> 23u;
  let normal = min(round_off(magnitude - (112u << 23u), 13u), 0x7C00u);
  let subnormal = round_off((magnitude & 0x7FFFFFu) | 0x800000u, min(126u - exponent, 31u));
  let code = select(select(normal, subnormal, exponent < 113u), 0x7E00u, is_nan(value));
  return code | (sign_bit(value) >> 16u);
}
