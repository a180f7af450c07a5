#include "arithmetic/float.wgsl"
fn float_exp(x: f32) -> f32 { return exp(x); }
fn float_expm1(x: f32) -> f32 { return exp(x) - 1.0; }
fn float_sinh(x: f32) -> f32 { return sinh(x); }
fn float_cosh(x: f32) -> f32 { return cosh(x); }
fn float_tanh(x: f32) -> f32 { return tanh(clamp(x, -10.0, 10.0)); }
