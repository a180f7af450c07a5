#include "arithmetic/float.wgsl"
fn float_arcsin(x: f32) -> f32 { return asin(x); }
fn float_arccos(x: f32) -> f32 { return acos(x); }
fn float_arctan(x: f32) -> f32 { return atan(x); }
fn float_arctan2(a: f32, b: f32) -> f32 { return atan2(a, b); }
