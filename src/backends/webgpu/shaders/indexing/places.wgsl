// An array [A, N, B] is read or written at [A, P, B], where P positions lie along N.

struct Place {
  outer: u32,
  slot: u32,  // Along P.
  inner: u32,
}

// Element i of [A, slots, B].
fn place_of(i: u32, slots: u32) -> Place {
  let row = i / params.inner_size;
  return Place(row / slots, row % slots, i % params.inner_size);
}

// Where that is in the array, if its slot holds `position`.
fn address_of(place: Place, position: u32) -> u32 {
  return outer_at(place.outer) + indexed_at(position) + inner_at(place.inner);
}
