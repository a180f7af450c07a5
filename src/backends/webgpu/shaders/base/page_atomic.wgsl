// One page of an output whose words several invocations write. See page_read.wgsl.

@group(0) @binding(BINDING) var<storage, read_write> OPERAND_pageTHIS: array<atomic<u32>>;

fn OPERAND_fetchTHIS(at: u32) -> u32 {
  if (HAS_MORE && at >= PAGE_WORDS) {
    return OPERAND_fetchNEXT(at - PAGE_WORDS);
  }
  return atomicLoad(&OPERAND_pageTHIS[at]);
}

fn OPERAND_putTHIS(at: u32, word: u32) {
  if (HAS_MORE && at >= PAGE_WORDS) {
    OPERAND_putNEXT(at - PAGE_WORDS, word);
  } else {
    atomicStore(&OPERAND_pageTHIS[at], word);
  }
}

// Replaces the bits under `mask`, which no other invocation writes.
fn OPERAND_mergeTHIS(at: u32, mask: u32, bits: u32) {
  if (HAS_MORE && at >= PAGE_WORDS) {
    OPERAND_mergeNEXT(at - PAGE_WORDS, mask, bits);
  } else {
    atomicAnd(&OPERAND_pageTHIS[at], ~mask);
    atomicOr(&OPERAND_pageTHIS[at], bits);
  }
}
