// The mean and the scale of each row, as y [rows, 2].

#include "rows/moments.wgsl"

fn finish(quad: Quad, row: Summary) {
  if (quad.column == 0u) {
    y_store(2u * quad.row, mean_of(row));
    y_store(2u * quad.row + 1u, scale_of(row));
  }
}
