// One page of an input. Each function takes a word's address from the start of this page, and hands
// one past its end on to the next page. Most operands have one page, and so no test.

@group(0) @binding(BINDING) var<storage, ACCESS> OPERAND_pageTHIS: array<vec4<u32>>;

fn OPERAND_fetchTHIS(at: u32) -> u32 {
  if (HAS_MORE && at >= PAGE_WORDS) {
    return OPERAND_fetchNEXT(at - PAGE_WORDS);
  }
  return OPERAND_pageTHIS[at >> 2u][at & 3u];
}

// `at` is a multiple of 4.
fn OPERAND_fetch_quadTHIS(at: u32) -> vec4<u32> {
  if (HAS_MORE && at >= PAGE_WORDS) {
    return OPERAND_fetch_quadNEXT(at - PAGE_WORDS);
  }
  return OPERAND_pageTHIS[at >> 2u];
}
