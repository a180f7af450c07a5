// y = OPERATION(x).

fn element(i: u32) -> y_value {
  return OPERATION(x_load(x_at(i)));
}
