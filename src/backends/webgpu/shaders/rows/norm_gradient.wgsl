// With n the normalized row and g = cotangent * weight, the gradient of a norm for x is
// (g - mean(g) - n mean(g n)) * scale. A summary holds the sums of g and of g n.

#include "rows/skeleton.wgsl"

const NOTHING = Summary();

fn scale_at(row: u32) -> f32 { return moments_load(2u * row + 1u); }

fn normalized(quad: Quad) -> vec4<f32> {
  return (x_load4(quad.at) - moments_load(2u * quad.row)) * scale_at(quad.row);
}

fn weighted(quad: Quad) -> vec4<f32> {
  return cotangent_load4(quad.at) * select(vec4(1.0), weight_load4(quad.column), weight_is_present);
}

fn summarize(quad: Quad) -> Summary {
  let g = weighted(quad);
  return Summary(live_sum(quad, g), live_sum(quad, g * normalized(quad)), 0.0, 0.0);
}

fn combine(a: Summary, b: Summary) -> Summary { return a + b; }

fn finish(quad: Quad, row: Summary) {
  let means = row.xy / f32(params.columns);
  let level = select(0.0, means.x, CENTERED);
  store_quad(quad, (weighted(quad) - level - normalized(quad) * means.y) * scale_at(quad.row));
}
