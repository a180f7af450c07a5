// Reads x at positions.

#include "indexing/places.wgsl"

fn element(i: u32) -> y_value {
  let place = place_of(i, params.slots);
  return x_load(address_of(place, positions_load(place.slot).x));
}
