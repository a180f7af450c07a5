// Reports an index outside [low, high).

fn each(i: u32) {
  let index = indices_load(i);
  let is_inside = !long_less(index, params.low) && long_less(index, params.high);
  if (!is_inside && !(IGNORES && all(index == params.ignored))) {
    fault_store(0u, 1);
  }
}
