// Positions along several axes. Each is a size and a stride, and the innermost comes first.

fn LAYOUT(i: u32) -> u32 {
  var rest = i;
  var position = 0u;
  let last = params.LAYOUT_rank - 1u;
  for (var axis = 0u; axis < last; axis++) {
    let size = params.LAYOUT_axes[axis].x;
    let outer = rest / size;
    position += (rest - outer * size) * params.LAYOUT_axes[axis].y;
    rest = outer;
  }
  return position + rest * params.LAYOUT_axes[last].y;
}
