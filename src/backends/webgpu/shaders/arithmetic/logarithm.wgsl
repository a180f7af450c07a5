#include "arithmetic/float.wgsl"
fn float_log(x: f32) -> f32 { return log(x); }
fn float_log2(x: f32) -> f32 { return log2(x); }
fn float_log10(x: f32) -> f32 { return log(x) * 0.4342944819; }
fn float_log1p(x: f32) -> f32 { return log(1.0 + x); }
fn float_power(a: f32, b: f32) -> f32 { return select(1.0, -1.0, a < 0.0 && fract(b * 0.5) != 0.0) * select(pow(abs(a), b), 1.0, b == 0.0); }
