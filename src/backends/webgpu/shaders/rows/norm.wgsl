// RMS norm and layer norm.

#include "rows/moments.wgsl"

fn finish(quad: Quad, row: Summary) {
  var y = (x_load4(quad.at) - mean_of(row)) * scale_of(row);
  if (weight_is_present) { y *= weight_load4(quad.column); }
  if (bias_is_present) { y += bias_load4(quad.column); }
  store_quad(quad, y);
}
