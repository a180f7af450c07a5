// The products of the tiled kernels, in int8. A Word is four codes, and their sums are exact.

alias Word = i32;
alias Sums = array<vec4<i32>, 4>;

// A function of its own: for Metal, two of these with one operand in common declare a name twice.
fn dot_words(a: i32, b: i32) -> i32 {
  return dot4I8Packed(bitcast<u32>(a), bitcast<u32>(b));
}

fn multiply_add(a: vec4<i32>, b: i32, sums: vec4<i32>) -> vec4<i32> {
  return sums + vec4(dot_words(a.x, b), dot_words(a.y, b), dot_words(a.z, b), dot_words(a.w, b));
}

// The scales are multiplied first, so that no bit depends on which operand is owned.
fn to_floats(sums: Sums, owned_scales: vec4<f32>, swept_scales: vec4<f32>) -> Tile {
  return Tile(vec4<f32>(sums[0]) * (owned_scales * swept_scales.x),
              vec4<f32>(sums[1]) * (owned_scales * swept_scales.y),
              vec4<f32>(sums[2]) * (owned_scales * swept_scales.z),
              vec4<f32>(sums[3]) * (owned_scales * swept_scales.w));
}
