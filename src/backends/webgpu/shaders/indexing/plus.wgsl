// Addition, for each kind of value.

fn float_plus(a: f32, b: f32) -> f32 { return a + b; }
fn int_plus(a: i32, b: i32) -> i32 { return a + b; }
fn long_plus(a: Long, b: Long) -> Long { return a + b + Long(0u, u32(a.x + b.x < a.x)); }
