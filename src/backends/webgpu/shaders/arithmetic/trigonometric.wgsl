#include "arithmetic/float.wgsl"
fn float_sin(x: f32) -> f32 { return sin(x); }
fn float_cos(x: f32) -> f32 { return cos(x); }
fn float_tan(x: f32) -> f32 { return tan(x); }
