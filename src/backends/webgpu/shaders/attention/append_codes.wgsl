// Rounds one block of a key and of its value into an int8 cache.

#include "attention/round_block.wgsl" SOURCE=k TARGET=keys
#include "attention/round_block.wgsl" SOURCE=v TARGET=values

fn each(i: u32) {
  let first = keys_block * (i % params.blocks);
  let item = i / params.blocks % params.k_count;
  let head = i / params.blocks / params.k_count;
  round_to_keys(head, item, first);
  round_to_values(head, item, first);
}
