// A summary of a count, a mean, and the sum of squared distances from that mean. Unless CENTERED,
// the mean is taken to be 0.
//
// Summaries merge by Chan's formula, so one pass serves and a large mean cancels nothing. Equal
// values have exactly their own mean, however a device divides.

#include "rows/skeleton.wgsl"

const NOTHING = Summary();

fn summarize(quad: Quad) -> Summary {
  let x = x_load4(quad.at);
  let count = live_sum(quad, vec4(1.0));
  let mean = select(0.0, x.x + live_sum(quad, x - x.x) / count, CENTERED);
  return Summary(count, mean, live_sum(quad, (x - mean) * (x - mean)), 0.0);
}

fn combine(a: Summary, b: Summary) -> Summary {
  if (!CENTERED || a.x == 0.0 || b.x == 0.0) {
    return a + b;
  }
  let gap = b.y - a.y;
  let shift = gap * (b.x / (a.x + b.x));
  return Summary(a.x + b.x, a.y + shift, a.z + b.z + gap * shift * a.x, 0.0);
}

// A row is normalized as (x - mean) * scale.
fn mean_of(row: Summary) -> f32 { return row.y; }
fn scale_of(row: Summary) -> f32 { return inverseSqrt(row.z / f32(params.columns) + params.eps); }
