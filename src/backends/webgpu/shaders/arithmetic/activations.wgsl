#include "arithmetic/float.wgsl"
fn float_sigmoid(x: f32) -> f32 { return 1.0 / (1.0 + exp(-x)); }
fn float_silu(x: f32) -> f32 { return x * float_sigmoid(x); }
fn float_swiglu(a: f32, b: f32) -> f32 { return float_silu(a) * b; }
fn float_gelu_tanh(x: f32) -> f32 { return x * float_sigmoid(1.5957691216 * (x + 0.044715 * x * x * x)); }
fn float_erf(x: f32) -> f32 { return select(1.0, -1.0, x < 0.0) * (1.0 - tail(1.0 / (1.0 + 0.3275911 * abs(x))) * exp(-x * x)); }
fn float_gelu(x: f32) -> f32 { return 0.5 * x * (1.0 + float_erf(x * 0.70710678)); }
fn tail(t: f32) -> f32 { return t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)))); }
