// Adds the size to negative indices, which have been checked.

#include "indexing/plus.wgsl"

fn each(i: u32) {
  let index = indices_load(i);
  y_store(i, select(index, long_plus(index, params.size), long_is_negative(index)));
}
