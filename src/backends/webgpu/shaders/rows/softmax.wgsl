// Softmax along each row.

#include "rows/exponentials.wgsl"

fn finish(quad: Quad, row: Summary) {
  store_quad(quad, shares(quad, row));
}
