// A later pass of a sort: merges pairs of the runs in `halves` [rows, half_runs, half_kept]. An
// invocation finds by bisection where its STEPS results start in each, and merges from there.

#include "sorting/runs.wgsl"

struct Half {
  first: u32,
  count: u32,
}

fn half_at(row: u32, run: u32) -> Half {
  return Half((row * params.half_runs + run) * params.half_kept,
              kept_of(run, params.span / 2u, params.half_kept));
}

fn entry_in(half: Half, rank: u32) -> Entry {
  return select(NO_ENTRY, halves_load(half.first + rank), rank < half.count);
}

// How many of the first `count` results come from `left`.
fn split(left: Half, right: Half, count: u32) -> u32 {
  var low = count - min(count, right.count);
  var high = min(count, left.count);
  while (low < high) {
    let middle = (low + high) / 2u;
    if (precedes(entry_in(left, middle), entry_in(right, count - 1u - middle))) {
      low = middle + 1u;
    } else {
      high = middle;
    }
  }
  return low;
}

fn each(i: u32) {
  let pieces = (params.kept + STEPS - 1u) / STEPS;
  let run = i / pieces;
  let begin = i % pieces * STEPS;
  let left = half_at(run / params.runs, run % params.runs * 2u);
  let right = half_at(run / params.runs, run % params.runs * 2u + 1u);
  let end = min(begin + STEPS, min(params.kept, left.count + right.count));

  var taken = split(left, right, begin);
  for (var rank = begin; rank < end; rank++) {
    let a = entry_in(left, taken);
    let b = entry_in(right, rank - taken);
    let is_left = precedes(a, b);
    store_entry(run * params.kept + rank, select(b, a, is_left));
    taken += u32(is_left);
  }
}
