// Stages a quantized weight. A step is 64 chunks, in 64 of its rows or, if it is turned, in 32.

#include "products/tile_floats.wgsl" OPERAND=b

fn b_stage(source: Source, depth: u32, lane: u32) {
  if (lane >= TILE) {
    return;
  }
  let line = select(lane, lane / 2u, b_is_turned);
  let piece = select(0u, 8u * (lane % 2u), b_is_turned);
  // A row of the weight, and a column.
  var place = vec2(source.row + line, depth);
  var end = vec2(source.end_row, source.end_depth);
  if (b_is_turned) {
    place = vec2(depth + line, source.row + 4u * piece);
    end = end.yx;
  }
  var values = Chunk();
  if (all(place < end)) {
    values = b_chunk(source.matrix, place.x, place.y / CHUNK_DEPTH);
  }
  b_keep(line, piece, values[0]);
  b_keep(line, piece + 1u, values[1]);
  b_keep(line, piece + 2u, values[2]);
  b_keep(line, piece + 3u, values[3]);
  b_keep(line, piece + 4u, values[4]);
  b_keep(line, piece + 5u, values[5]);
  b_keep(line, piece + 6u, values[6]);
  b_keep(line, piece + 7u, values[7]);
}
