// The dot products of a tile's owned vectors in OWNED with its swept vectors in SWEPT.

fn FUNCTION(at: Corner, lane: u32) -> Tile {
  // Neighbouring lanes read neighbouring addresses, which in a cache are those of different keys.
  let giver = select(mirrored(lane), lane, SWEPT_step == 1u);
  let a = OWNED_starts(at.head, owned_items(at, lane));
  let b = SWEPT_starts(at.head, swept_items(at, mirrored(giver)));
  var sums = Sums();
  for (var depth = 0u; depth < params.OWNED_size; depth += SIDE) {
    sums = add_product(sums, OWNED_elements(a, depth + lane % SIDE),
                       SWEPT_elements(b, depth + giver % SIDE), giver, lane);
  }
  return to_floats(sums, OWNED_scales(at.head, owned_items(at, lane)),
                   SWEPT_scales(at.head, swept_items(at, lane)));
}
