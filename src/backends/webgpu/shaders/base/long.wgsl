// int64, which WGSL lacks, as its low and high words.

alias Long = vec2<u32>;

fn long_from(value: i32) -> Long { return bitcast<Long>(vec2(value, value >> 31u)); }
fn long_is_negative(a: Long) -> bool { return bitcast<i32>(a.y) < 0; }
fn long_negate(a: Long) -> Long { return Long(0u - a.x, ~a.y + u32(a.x == 0u)); }

fn long_less(a: Long, b: Long) -> bool {
  return select(bitcast<i32>(a.y) < bitcast<i32>(b.y), a.x < b.x, a.y == b.y);
}
