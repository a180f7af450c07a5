// The value of each code. Reports one that the element does not have.

#include "formats/elements.wgsl"

fn element(i: u32) -> f32 {
  let code = x_u8(i);
  if ((code >> ELEMENT_traits.bits) != 0u) {
    fault_store(0u, 1);
  }
  return decode_elements(ELEMENT_traits, code).x;
}
