// The code of each value. Reports one that has no code.

#include "formats/rounding.wgsl"

fn element(i: u32) -> y_value {
  let x = x_load(i);
  let rounded = round_to_element(ELEMENT_traits, x);
  let overflows = rounded.has_saturated && params.saturates == 0u && !is_nan(x);
  if (overflows || is_nan(x)) {
    fault_store(0u, 1);
  }
  // The code after the largest value's is infinity or NaN.
  return i32(rounded.code + u32(overflows));
}
