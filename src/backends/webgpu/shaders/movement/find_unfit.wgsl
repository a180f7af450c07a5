// Reports a float whose whole part is outside [lowest, end).

fn each(i: u32) {
  let value = x_load(x_at(i));
  if (!is_finite(value) || trunc(value) < params.lowest || trunc(value) >= params.end) {
    fault_store(0u, 1);
  }
}
