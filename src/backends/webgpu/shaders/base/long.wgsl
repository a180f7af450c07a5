// int64, which WGSL lacks, as its low and high words.

alias Long = vec2<u32>;

fn long_from(value: i32) -> Long { return bitcast<Long>(vec2(value, value >> 31u)); }
fn long_is_negative(a: Long) -> bool { return bitcast<i32>(a.y) < 0; }
fn long_negate(a: Long) -> Long { return Long(0u - a.x, ~a.y + u32(a.x == 0u)); }

fn long_less(a: Long, b: Long) -> bool {
  return select(bitcast<i32>(a.y) < bitcast<i32>(b.y), a.x < b.x, a.y == b.y);
}

// Sums and products wrap.
fn long_add(a: Long, b: Long) -> Long {
  let low = a.x + b.x;
  return Long(low, a.y + b.y + u32(low < a.x));
}

// All 64 bits of the product of two words.
fn wide_product(a: u32, b: u32) -> Long {
  let parts = vec2(a & 0xFFFFu, a >> 16u).xxyy * vec2(b & 0xFFFFu, b >> 16u).xyxy;
  let middle = parts.y + (parts.x >> 16u) + (parts.z & 0xFFFFu);
  return Long(a * b, parts.w + (parts.z >> 16u) + (middle >> 16u));
}

fn long_multiply(a: Long, b: Long) -> Long {
  return wide_product(a.x, b.x) + Long(0u, a.x * b.y + a.y * b.x);
}
