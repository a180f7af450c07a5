// Fills a contiguous float32 output with zeros.

fn each(i: u32) {
  x_store(i, 0.0);
}
