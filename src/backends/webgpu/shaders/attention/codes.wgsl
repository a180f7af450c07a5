// Rounding to int8, for values whose largest magnitude is `peak`.

// Below this, the scale would be subnormal.
const LEAST_PEAK = 0x1p-119f;

fn scale_for(peak: f32) -> f32 {
  return select(not_a_number(), peak * (1.0 / 127.0), is_finite(peak));
}

fn pack_codes(values: vec4<f32>, peak: f32) -> i32 {
  let word = bitcast<i32>(pack4xI8(vec4<i32>(round(values * (127.0 / peak)))));
  return select(0, word, is_finite(peak) && peak >= LEAST_PEAK);
}
