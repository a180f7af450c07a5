// The mask, as terms to add to the scores. Its dtype is a parameter and its strides count bytes,
// since the kernels are slow to compile and spend little of their time here.

const HIDING_MASK = -0x1p127f;

// The values of `params.mask_kind`.
const NO_MASK = 0u;
const BOOL_MASK = 1u;
const FLOAT16_MASK = 2u;
const BFLOAT16_MASK = 3u;

fn mask_terms(batch: u32, heads: vec4<u32>, queries: vec4<u32>, keys: vec4<u32>) -> vec4<f32> {
  let at = batch * u32(params.mask_batch) + heads * u32(params.mask_head) +
           queries * u32(params.mask_query) + keys * u32(params.mask_key);
  let bits = vec4(mask_from(at.x), mask_from(at.y), mask_from(at.z), mask_from(at.w));
  switch (params.mask_kind) {
    case BOOL_MASK: {
      return select(vec4(0.0), vec4(HIDING_MASK), (bits & vec4(0xFFu)) == vec4(0u));
    }
    case FLOAT16_MASK: {
      return vec4(float16_decode(bits.x), float16_decode(bits.y), float16_decode(bits.z),
                  float16_decode(bits.w));
    }
    case BFLOAT16_MASK: {
      return bitcast<vec4<f32>>(bits << vec4(16u));
    }
    default: {
      return bitcast<vec4<f32>>(bits);
    }
  }
}

// Negative floats order as their bits do, and NaN comes after minus infinity.
fn hides(terms: vec4<f32>) -> vec4<bool> {
  let bits = bitcast<vec4<u32>>(terms);
  return (bits >= vec4(bitcast<u32>(HIDING_MASK))) & (bits <= vec4(SIGN_BIT | INFINITY_BITS));
}
