// One pass of the search for the first entry of each column of x [A, N, width]. The first pass
// reads x, and later ones the `winners` of the one before.

#include "reduction/fold.wgsl"

fn item(i: u32) -> Entry {
  if (!winners_is_present) {
    return entry_of(i);
  }
  return Entry(winners_word(2u * i), winners_word(2u * i + 1u));
}

fn combine(a: Entry, b: Entry) -> Entry { return select(b, a, precedes(a, b)); }

fn finish(best: Entry) -> Long {
  return select(best, Long(best.x / params.width % params.length, 0u), params.segments == 1u);
}
