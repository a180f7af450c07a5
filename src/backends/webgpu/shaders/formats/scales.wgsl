// Gives each block its scale, by the rules of formats/scales.cpp. y gets the scales as stored, and
// `factors` what takes values to elements: divisors for integers, and otherwise multipliers.

#include "base/exact.wgsl"
#include "formats/rounding.wgsl"

struct Choice { stored: u32, factor: f32, is_refused: bool }

const LARGEST_BITS = INFINITY_BITS - 1u;

// Of positive numbers.
fn finite_quotient(a: f32, b: f32) -> f32 {
  return from_bits(min(bitcast<u32>(divide_exactly(a, b)), LARGEST_BITS));
}

// Raising an error would mean waiting for the device, so a bad multiplier gives the scale NaN.
fn choose_given(multiplier: f32) -> Choice {
  let scale = bitcast<u32>(divide_exactly(1.0, multiplier));
  return Choice(select(scale, NAN_BITS, scale == 0u || scale >= INFINITY_BITS), multiplier, false);
}

fn choose_fp8(block_peak: f32) -> Choice {
  let peak = max(magnitude_bits(block_peak), magnitude_bits(params.eps));
  var bits = bitcast<u32>(divide_exactly(params.largest, from_bits(peak)));
  bits = select(bits, bitcast<u32>(params.largest_multiplier), bits == INFINITY_BITS);
  bits = select(bits, bits & INFINITY_BITS, params.pow2 != 0u);
  return choose_given(select(from_bits(bits), 1.0, peak == 0u || peak >= INFINITY_BITS));
}

// The factor of a block that is not finite is NaN.
fn choose_mx(peak: f32) -> Choice {
  let top = (magnitude_bits(params.largest) >> 23u) - 127u;
  let floored = max(magnitude_bits(peak) >> 23u, top) - top;
  let raised = round_up_to_power(multiply_exactly(peak, divide_exactly(1.0, params.largest))).code;
  let code = select(255u, select(floored, raised, params.rounds_up != 0u), is_finite(peak));
  return Choice(code, e8m0_scale(254u - code), false);
}

// Takes the tensor's peak to the largest product of an element and a scale.
fn global_multiplier() -> f32 {
  let amax = tensor_peak_load(0u);
  let is_scaled = tensor_scale_is_present && magnitude_bits(amax) != 0u;
  return select(1.0, finite_quotient(2688.0, amax), is_scaled);
}

fn choose_nvfp4(peak: f32) -> Choice {
  let global = global_multiplier();
  let wanted = multiply_exactly(peak, multiply_exactly(global, 1.0 / 6.0));
  let code = round_to_float(e4m3_traits, wanted).code;
  let scale = multiply_exactly(e4m3_scale(code), divide_exactly(1.0, global));
  let factor = finite_quotient(1.0, scale);
  return Choice(code, factor, !is_finite(tensor_peak_load(0u) * params.headroom));
}

// Only NVFP4 makes use of a tensor scale.
fn tensor_scale() -> f32 {
  if (!tensor_peak_is_present) {
    return 1.0;
  }
  let in_units = multiply_exactly(tensor_peak_load(0u), params.amax_unit);
  return select(in_units, global_multiplier(), params.divides != 0u);
}

fn choose_integer(peak: f32) -> Choice {
  let quotient = divide_exactly(peak, params.largest);
  let scale = select(quotient, 1.0, magnitude_bits(quotient) == 0u);
  return Choice(bitcast<u32>(scale), scale, !is_finite(peak));
}

fn element(i: u32) -> y_value {
  // NVFP4 repeats a block's scale for each of its rows.
  let block = i / params.across / params.repeats * params.across + i % params.across;
  let choice = choose_RULE(peaks_load(block));
  if (choice.is_refused) {
    fault_store(0u, 1);
  }
  if (i == 0u) {
    tensor_scale_store(0u, tensor_scale());
  }
  factors_store(i, choice.factor);
  zero_points_store(i, 0.0);
  return DTYPE_decode(choice.stored);
}
