// y = a where the condition holds, and b elsewhere.

fn element(i: u32) -> y_value {
  return select(b_load(b_at(i)), a_load(a_at(i)), condition_load(condition_at(i)) != 0);
}
