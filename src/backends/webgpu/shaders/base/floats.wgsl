// Special values, by their bits: a shader compiler may assume that arithmetic never meets one.

const SIGN_BIT = 0x80000000u;
const INFINITY_BITS = 0x7F800000u;
const NAN_BITS = 0x7FC00000u;

// WGSL refuses a constant that is not finite, but not a function's result.
fn from_bits(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn infinity() -> f32 { return from_bits(INFINITY_BITS); }
fn not_a_number() -> f32 { return from_bits(NAN_BITS); }

// Magnitudes order as these bits do, with infinity and then NaN on top.
fn magnitude_bits(x: f32) -> u32 { return bitcast<u32>(x) & ~SIGN_BIT; }
fn sign_bit(x: f32) -> u32 { return bitcast<u32>(x) & SIGN_BIT; }

fn is_nan(x: f32) -> bool { return magnitude_bits(x) > INFINITY_BITS; }
fn is_finite(x: f32) -> bool { return magnitude_bits(x) < INFINITY_BITS; }

// `bits` / 2^`count`, rounded to nearest even. `count` is 1 to 31, and the sum must not overflow.
fn round_off(bits: u32, count: u32) -> u32 {
  return (bits + (1u << (count - 1u)) - 1u + ((bits >> count) & 1u)) >> count;
}
