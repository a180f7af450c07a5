// The products of the tiled kernels, in float32.

alias Word = f32;
alias Sums = Tile;

fn multiply_add(a: vec4<f32>, b: f32, sums: vec4<f32>) -> vec4<f32> {
  return fma(a, vec4(b), sums);
}

fn to_floats(sums: Sums, owned_scales: vec4<f32>, swept_scales: vec4<f32>) -> Tile { return sums; }
