// Merges each FAN_IN partial softmaxes of a row into one, in their order, four columns at a time.

#include "attention/results.wgsl"

fn each(i: u32) {
  let column = 4u * (i % params.quads);
  let index = i / params.quads;
  let row = index % params.all_rows;
  let first = index / params.all_rows * FAN_IN;
  let end = min(first + FAN_IN, params.parts);

  var merged = Softmax();
  merged.peak = part_summaries_load(summary_at(first * params.all_rows + row, column));
  for (var part = first + 1u; part < end; part++) {
    let at = summary_at(part * params.all_rows + row, column);
    merged.peak = max(merged.peak, part_summaries_load(at));
  }
  for (var part = first; part < end; part++) {
    let source = part * params.all_rows + row;
    let at = summary_at(source, column);
    let share = exp2(part_summaries_load(at) - merged.peak);
    merged.total += share * part_summaries_load(at + 1u);
    merged.sums += share * part_sums_load4(source * params.width + column);
  }
  store_softmax(index, column, merged);
}
