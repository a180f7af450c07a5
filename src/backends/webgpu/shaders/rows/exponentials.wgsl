// A summary of the largest value, and the sum of exp(x - that). Merging rescales the sums, so one
// pass serves.

#include "rows/skeleton.wgsl"

// A peak is never below this, or a stretch of hidden values would subtract -inf from itself.
const LOWEST = -0x1.fffffep127f;
const NOTHING = Summary(LOWEST, 0.0, 0.0, 0.0);

fn summarize(quad: Quad) -> Summary {
  let x = x_load4(quad.at);
  let live = select(vec4(LOWEST), x, quad.live);
  let peak = max(max(max(live.x, live.y), max(live.z, live.w)), LOWEST);
  return Summary(peak, live_sum(quad, exp(x - peak)), 0.0, 0.0);
}

fn combine(a: Summary, b: Summary) -> Summary {
  let peak = max(a.x, b.x);
  return Summary(peak, a.y * exp(a.x - peak) + b.y * exp(b.x - peak), 0.0, 0.0);
}

fn shares(quad: Quad, row: Summary) -> vec4<f32> {
  return exp(x_load4(quad.at) - row.x) * (1.0 / row.y);
}

fn negative_log_share(x: f32, row: Summary) -> f32 { return log(row.y) + (row.x - x); }
