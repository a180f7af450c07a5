// What the tiled kernels share.
//
// A workgroup owns 64 items of a head, rows or keys, and sweeps over the other kind 64 at a time.
// Each lane holds 4 by 4 of a tile in registers. Lane x of line y has the owned items 4y to 4y + 3,
// and the swept items x, x + 16, x + 32 and x + 48, or else the columns 4x to 4x + 3.
//
// Every product passes through the same two stages in workgroup memory, 16 Words deep. A precision
// defines Word, Sums and `multiply_add`.

#include "attention/lanes.wgsl"
#include "attention/problem.wgsl"

const TILE = 4u * SIDE;
const PANELS = SLAB / TILE;
// Odd, so that lanes which write at different depths meet different banks.
const PITCH = SIDE + 1u;

// A lane's share. Each column of the matrix runs over the owned items.
alias Tile = mat4x4<f32>;
// Its share of the weighted sums over a slab of columns.
alias Slab = array<Tile, PANELS>;

// A head, and the first items of a tile.
struct Corner {
  head: u32,
  owned: u32,
  swept: u32,
}

// [depth][line], and [depth][lane of a line].
var<workgroup> left: array<vec4<Word>, SIDE * PITCH>;
var<workgroup> right: array<vec4<Word>, SIDE * PITCH>;

fn owned_items(at: Corner, lane: u32) -> vec4<u32> {
  return at.owned + 4u * (lane / SIDE) + vec4(0u, 1u, 2u, 3u);
}

fn swept_items(at: Corner, lane: u32) -> vec4<u32> {
  return at.swept + lane % SIDE + SIDE * vec4(0u, 1u, 2u, 3u);
}

// Lane x of line y becomes lane y of line x.
fn mirrored(lane: u32) -> u32 { return lane % SIDE * SIDE + lane / SIDE; }

fn scaled(tile: Tile, factors: vec4<f32>) -> Tile {
  return Tile(tile[0] * factors, tile[1] * factors, tile[2] * factors, tile[3] * factors);
}

// Stages `a` and `b`, and adds the product of the stages. A lane gives `a` for its line, at the
// depth of its place in that line. It gives `b` likewise, but as if it were lane `giver`.
fn add_product(before: Sums, a: vec4<Word>, b: vec4<Word>, giver: u32, lane: u32) -> Sums {
  workgroupBarrier();
  left[lane % SIDE * PITCH + lane / SIDE] = a;
  right[giver % SIDE * PITCH + giver / SIDE] = b;
  workgroupBarrier();
  var sums = before;
  for (var depth = 0u; depth < SIDE; depth++) {
    let l = left[depth * PITCH + lane / SIDE];
    let r = right[depth * PITCH + lane % SIDE];
    sums = Sums(multiply_add(l, r.x, sums[0]), multiply_add(l, r.y, sums[1]),
                multiply_add(l, r.z, sums[2]), multiply_add(l, r.w, sums[3]));
  }
  return sums;
}
