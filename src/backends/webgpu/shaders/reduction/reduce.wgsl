// One pass of a reduction by OPERATION: x [A, rows, width] -> y [A, segments, width].

#include "reduction/fold.wgsl"

fn item(i: u32) -> y_value { return x_load(i); }
fn combine(a: y_value, b: y_value) -> y_value { return OPERATION(a, b); }
fn finish(total: y_value) -> y_value { return total; }
