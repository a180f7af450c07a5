// How many values of each chunk of a mask are true.

#include "indexing/flags.wgsl"

fn each(chunk: u32) {
  y_store(chunk, Long(countOneBits(flags_of(chunk)), 0u));
}
