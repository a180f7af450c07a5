// The positions of the true values of a mask, given their running count at the end of each chunk.

#include "indexing/flags.wgsl"

fn each(chunk: u32) {
  var flags = flags_of(chunk);
  let end = ends_load(chunk).x;
  for (var slot = end - countOneBits(flags); slot < end; slot++) {
    y_store(slot, Long(32u * chunk + firstTrailingBit(flags), 0u));
    flags &= flags - 1u;
  }
}
