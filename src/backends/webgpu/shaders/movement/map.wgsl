// Stores each element by itself.

fn each(i: u32) {
  y_store(y_at(i), element(i));
}
