// The ops of int64, beyond those of base/long.wgsl. Results wrap. Divisors are not 0, and exponents
// are not negative.

fn long_negative(a: Long) -> Long { return long_negate(a); }
fn long_abs(a: Long) -> Long { return select(a, long_negate(a), long_is_negative(a)); }
fn long_not(a: Long) -> Long { return ~a; }

fn long_sign(a: Long) -> Long {
  return long_from(select(i32(any(a != Long())), -1, long_is_negative(a)));
}

fn long_subtract(a: Long, b: Long) -> Long { return Long(a.x - b.x, a.y - b.y - u32(a.x < b.x)); }
fn long_maximum(a: Long, b: Long) -> Long { return select(a, b, long_less(a, b)); }
fn long_minimum(a: Long, b: Long) -> Long { return select(b, a, long_less(a, b)); }

fn long_and(a: Long, b: Long) -> Long { return a & b; }
fn long_or(a: Long, b: Long) -> Long { return a | b; }
fn long_xor(a: Long, b: Long) -> Long { return a ^ b; }

fn long_equal(a: Long, b: Long) -> bool { return all(a == b); }
fn long_not_equal(a: Long, b: Long) -> bool { return any(a != b); }
fn long_less_equal(a: Long, b: Long) -> bool { return !long_less(b, a); }

// `count` is below 64. Bits cross between the words in two shifts, since one by 32 is none.
fn shifted_up(a: Long, count: u32) -> Long {
  let n = count & 31u;
  return select(Long(a.x << n, (a.y << n) | ((a.x >> 1u) >> (31u - n))), Long(0u, a.x << n),
                count >= 32u);
}

// As an unsigned number.
fn shifted_down(a: Long, count: u32) -> Long {
  let n = count & 31u;
  return select(Long((a.x >> n) | ((a.y << 1u) << (31u - n)), a.y >> n), Long(a.y >> n, 0u),
                count >= 32u);
}

fn long_left_shift(a: Long, b: Long) -> Long {
  return select(Long(), shifted_up(a, b.x), b.y == 0u && b.x < 64u);
}

fn long_right_shift(a: Long, b: Long) -> Long {
  let signs = Long(0u - (a.y >> 31u));
  return signs ^ select(Long(), shifted_down(a ^ signs, b.x), b.y == 0u && b.x < 64u);
}

fn leading_zeros(a: Long) -> u32 {
  return select(countLeadingZeros(a.y), 32u + countLeadingZeros(a.x), a.y == 0u);
}

// Of unsigned numbers, a bit of the quotient at a time unless both fit a word.
fn unsigned_quotient(a: Long, b: Long) -> Long {
  if ((a.y | b.y) == 0u) {
    return Long(a.x / b.x, 0u);
  }
  const TOP = Long(0u, SIGN_BIT);
  var quotient = Long();
  var rest = a;
  for (var bit = i32(leading_zeros(b)) - i32(leading_zeros(a)); bit >= 0; bit--) {
    let part = shifted_up(b, u32(bit));
    let fits = !long_less(rest ^ TOP, part ^ TOP);
    rest = select(rest, long_subtract(rest, part), fits);
    quotient = shifted_up(quotient, 1u) | Long(u32(fits), 0u);
  }
  return quotient;
}

fn long_divide_toward_zero(a: Long, b: Long) -> Long {
  let magnitude = unsigned_quotient(long_abs(a), long_abs(b));
  return select(magnitude, long_negate(magnitude), long_is_negative(a ^ b));
}

fn long_floor_divide(a: Long, b: Long) -> Long {
  let quotient = long_divide_toward_zero(a, b);
  let went_up = long_is_negative(a ^ b) && long_not_equal(long_multiply(quotient, b), a);
  return long_subtract(quotient, Long(u32(went_up), 0u));
}

fn long_rem(a: Long, b: Long) -> Long {
  return long_subtract(a, long_multiply(long_divide_toward_zero(a, b), b));
}

fn long_remainder(a: Long, b: Long) -> Long {
  return long_subtract(a, long_multiply(long_floor_divide(a, b), b));
}

fn long_power(a: Long, b: Long) -> Long {
  var result = Long(1u, 0u);
  var factor = a;
  for (var rest = b; any(rest != Long()); rest = shifted_down(rest, 1u)) {
    result = select(result, long_multiply(result, factor), (rest.x & 1u) != 0u);
    factor = long_multiply(factor, factor);
  }
  return result;
}
