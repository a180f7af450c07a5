// The ops of bool and of the integers up to 32 bits. Storing a result wraps it to its dtype, or
// makes it 0 or 1. Divisors are not 0, and exponents are not negative.

fn int_negative(a: i32) -> i32 { return -a; }
fn int_abs(a: i32) -> i32 { return abs(a); }
fn int_sign(a: i32) -> i32 { return sign(a); }
fn int_not(a: i32) -> i32 { return ~a; }

fn int_add(a: i32, b: i32) -> i32 { return a + b; }
fn int_subtract(a: i32, b: i32) -> i32 { return a - b; }
fn int_multiply(a: i32, b: i32) -> i32 { return a * b; }
fn int_maximum(a: i32, b: i32) -> i32 { return max(a, b); }
fn int_minimum(a: i32, b: i32) -> i32 { return min(a, b); }

fn int_and(a: i32, b: i32) -> i32 { return a & b; }
fn int_or(a: i32, b: i32) -> i32 { return a | b; }
fn int_xor(a: i32, b: i32) -> i32 { return a ^ b; }
fn int_left_shift(a: i32, b: i32) -> i32 { return select(0, a << u32(b & 31), u32(b) < 32u); }
fn int_right_shift(a: i32, b: i32) -> i32 { return a >> min(u32(b), 31u); }

fn int_equal(a: i32, b: i32) -> bool { return a == b; }
fn int_not_equal(a: i32, b: i32) -> bool { return a != b; }
fn int_less(a: i32, b: i32) -> bool { return a < b; }
fn int_less_equal(a: i32, b: i32) -> bool { return a <= b; }

// Vulkan leaves `%` of a negative number undefined.
fn int_rem(a: i32, b: i32) -> i32 { return a - a / b * b; }

fn int_floor_divide(a: i32, b: i32) -> i32 {
  return a / b - i32(int_rem(a, b) != 0 && (a ^ b) < 0);
}

fn int_remainder(a: i32, b: i32) -> i32 { return a - int_floor_divide(a, b) * b; }

fn int_power(a: i32, b: i32) -> i32 {
  var result = 1;
  var factor = a;
  for (var rest = b; rest > 0; rest >>= 1u) {
    result *= select(1, factor, (rest & 1) != 0);
    factor *= factor;
  }
  return result;
}
