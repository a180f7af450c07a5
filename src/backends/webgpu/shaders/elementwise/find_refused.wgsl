// Reports an integer b for which OPERATION(b, 0) holds.

fn each(i: u32) {
  if (OPERATION(b_load(b_at(i)), b_value())) {
    fault_store(0u, 1);
  }
}
