// Adds the size to negative indices, which have been checked.

fn each(i: u32) {
  let index = indices_load(i);
  y_store(i, select(index, long_add(index, params.size), long_is_negative(index)));
}
