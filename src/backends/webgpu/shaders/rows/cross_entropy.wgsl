// The loss of each row of logits. The targets have been checked.

#include "rows/exponentials.wgsl"

fn finish(quad: Quad, row: Summary) {
  if (quad.column == 0u) {
    let wanted = targets_load(quad.row);
    var loss = 0.0;
    if (any(wanted != params.ignored)) {
      loss = negative_log_share(x_load(quad.at + wanted.x), row);
    }
    y_store(quad.row, loss);
  }
}
