// The elements of x in a total order, in which positions break ties, so that any method gives the
// stable result. `params.reversal` is all ones to put the largest first, and NaN has
// `params.nan_key`.

#include "arithmetic/float.wgsl"

// A position in x, and a key that orders as the value there does. It is stored as an int64.
alias Entry = vec2<u32>;

// Follows every entry.
const NO_ENTRY = Entry(0xFFFFFFFFu);

fn int_key(value: i32) -> u32 { return bitcast<u32>(value) ^ SIGN_BIT ^ params.reversal; }

fn float_key(value: f32) -> u32 {
  return select(int_key(ordinal(value)), params.nan_key, is_nan(value));
}

// Saturates, so that values beyond 32 bits share the two outermost keys.
fn long_key(value: Long) -> u32 {
  let low = bitcast<i32>(value.x);
  let limit = bitcast<i32>(~SIGN_BIT + (value.y >> 31u));
  return int_key(select(limit, low, all(long_from(low) == value)));
}

fn entry_of(position: u32) -> Entry { return Entry(position, KIND_key(x_load(position))); }

fn int64_at(i: u32) -> Long { return Long(x_word(2u * i), x_word(2u * i + 1u)); }

fn precedes(a: Entry, b: Entry) -> bool {
  if (a.y != b.y) {
    return a.y < b.y;
  }
  let is_saturated = x_itemsize == 8u && (a.y == 0u || a.y == ~0u) && max(a.x, b.x) != NO_ENTRY.x;
  if (is_saturated && any(int64_at(a.x) != int64_at(b.x))) {
    return long_less(int64_at(a.x), int64_at(b.x)) == (params.reversal == 0u);
  }
  return a.x < b.x;
}
