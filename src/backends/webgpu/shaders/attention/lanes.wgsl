// A workgroup as 16 lines of 16 lanes. Every lane must make each call.

#include "attention/along_line.wgsl" FUNCTION=line_max COMBINE=max
#include "attention/along_line.wgsl" FUNCTION=line_sum COMBINE=add
#include "attention/along_line.wgsl" FUNCTION=line_magnitude COMBINE=larger_magnitude

const SIDE = 16u;

var<workgroup> exchanged: array<vec4<f32>, SIDE * SIDE>;

fn add(a: vec4<f32>, b: vec4<f32>) -> vec4<f32> { return a + b; }

// NaN counts as the largest.
fn larger_magnitude(a: vec4<f32>, b: vec4<f32>) -> vec4<f32> {
  let bits = vec4(~SIGN_BIT);
  return bitcast<vec4<f32>>(max(bitcast<vec4<u32>>(a) & bits, bitcast<vec4<u32>>(b) & bits));
}
