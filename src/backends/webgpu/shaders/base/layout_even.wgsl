// Positions that are evenly spaced.

fn LAYOUT(i: u32) -> u32 {
  return i * params.LAYOUT_step;
}
