// What a pass of a sort writes. Each row of x is cut into `params.runs` runs of `params.span`
// elements, and y [rows, runs, kept] holds the first entries of each, in order.

// How many entries y holds of a run, which are fewer at the end of a row.
fn kept_of(run: u32, span: u32, kept: u32) -> u32 {
  return min(kept, params.length - min(run * span, params.length));
}

// The last pass leaves positions within the row.
fn store_entry(i: u32, entry: Entry) {
  y_store(i, select(entry, Long(entry.x % params.length, 0u), params.runs == 1u));
}
