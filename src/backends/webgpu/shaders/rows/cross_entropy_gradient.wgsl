// The gradient of each row's loss for its logits. The targets have been checked.

#include "rows/exponentials.wgsl"

fn finish(quad: Quad, row: Summary) {
  let wanted = targets_load(quad.row);
  let is_wanted = quad.column + vec4(0u, 1u, 2u, 3u) == vec4(wanted.x);
  let gradient = (shares(quad, row) - vec4<f32>(is_wanted)) * cotangent_load(quad.row);
  store_quad(quad, select(gradient, vec4(0.0), all(wanted == params.ignored)));
}
