// Applies the updates of slots [begin, end) of `order`, a stable sort of their positions.
//
// The updates of one position are thus a run of slots, in their original order, and one invocation
// for each element applies them all: it adds them up, or else stores the last.

#include "indexing/places.wgsl"

fn position_in(slot: u32) -> u32 { return positions_load(order_load(slot).x).x; }

fn holds(slot: u32, position: u32) -> bool {
  return slot >= params.begin && slot < params.end && position_in(slot) == position;
}

fn update_in(slot: u32, place: Place) -> y_value {
  let row = place.outer * params.slots + order_load(slot).x;
  return updates_load(row * params.inner_size + place.inner);
}

fn each(i: u32) {
  let place = place_of(i, params.end - params.begin);
  let own = params.begin + place.slot;
  let position = position_in(own);
  let at = address_of(place, position);
  if (!ADDS) {
    if (!holds(own + 1u, position)) {
      y_store(at, update_in(own, place));
    }
  } else if (!holds(own - 1u, position)) {
    var total = y_load(at);
    for (var slot = own; holds(slot, position); slot++) {
      total = OPERATION(total, update_in(slot, place));
    }
    y_store(at, total);
  }
}
