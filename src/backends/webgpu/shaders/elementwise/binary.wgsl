// y = OPERATION(a, b), where a comparison's result becomes 0 or 1.

fn element(i: u32) -> y_value {
  return y_value(OPERATION(a_load(a_at(i)), b_load(b_at(i))));
}
