// What the derivative of its softmax needs to know of each row, as [B, R, Hq, 4]: its peak, the
// reciprocal of its total, and the mean of its weights' gradients. A line of lanes takes a row.
//
// That mean is the output times its cotangent. A cotangent of the log-sum-exp adds to each score's
// gradient in proportion to its weight, and so fits in there too.

#include "attention/by_head.wgsl"
#include "attention/lanes.wgsl"

fn kernel(group: u32, lane: u32) {
  let index = group * SIDE + lane / SIDE;
  var own = 0.0;
  for (var column = lane % SIDE; column < params.width; column += SIDE) {
    let at = index * params.width + column;
    own = fma(y_load(at), dy_load(at), own);
  }
  let mean = line_sum(lane, vec4(own)).x;
  if (index < params.all_rows && lane % SIDE == 0u) {
    let at = by_head(index);
    row_terms_store4(4u * index, vec4(normalizers_load(2u * at), normalizers_load(2u * at + 1u),
                                      mean - of_logsumexp_load(at), 0.0));
  }
}
