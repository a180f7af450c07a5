// One page of an output whose elements fill whole words. See page_read.wgsl.

@group(0) @binding(BINDING) var<storage, read_write> OPERAND_pageTHIS: array<u32>;

fn OPERAND_fetchTHIS(at: u32) -> u32 {
  if (HAS_MORE && at >= PAGE_WORDS) {
    return OPERAND_fetchNEXT(at - PAGE_WORDS);
  }
  return OPERAND_pageTHIS[at];
}

fn OPERAND_putTHIS(at: u32, word: u32) {
  if (HAS_MORE && at >= PAGE_WORDS) {
    OPERAND_putNEXT(at - PAGE_WORDS, word);
  } else {
    OPERAND_pageTHIS[at] = word;
  }
}

fn OPERAND_mergeTHIS(at: u32, mask: u32, bits: u32) {
  OPERAND_putTHIS(at, (OPERAND_fetchTHIS(at) & ~mask) | bits);
}
