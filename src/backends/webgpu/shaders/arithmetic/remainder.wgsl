#include "arithmetic/float.wgsl"
fn float_floor_divide(a: f32, b: f32) -> f32 { return floor(a / b); }
fn float_remainder(a: f32, b: f32) -> f32 { return a - floor(a / b) * b; }
fn float_rem(a: f32, b: f32) -> f32 { return a % b; }
