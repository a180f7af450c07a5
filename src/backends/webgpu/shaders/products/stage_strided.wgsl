// Stages plain floats with any strides. Neighbouring lanes read neighbouring fours of a line.

#include "products/tile_floats.wgsl" OPERAND=OPERAND

// `count` elements that lie `step` apart, and then zeros.
fn OPERAND_four(at: u32, step: u32, count: u32) -> Piece {
  if (count >= 4u && step == 1u && at % 4u == 0u) {
    return OPERAND_load4(at);
  }
  let values = vec4(OPERAND_load(at), OPERAND_load(at + step), OPERAND_load(at + 2u * step),
                    OPERAND_load(at + 3u * step));
  return select(Piece(), values, vec4(0u, 1u, 2u, 3u) < vec4(count));
}

fn OPERAND_stage(source: Source, depth: u32, lane: u32) {
  // In each pair, x counts lines and y runs along them.
  var first = vec2(source.row, depth);
  var end = vec2(source.end_row, source.end_depth);
  var step = vec2(params.OPERAND_row_step, params.OPERAND_column_step);
  if (OPERAND_is_turned) {
    first = first.yx;
    end = end.yx;
    step = step.yx;
  }
  let start = OPERAND_position(source.matrix, 0u, 0u);
  let line_pieces = select(STEP_PIECES, BLOCKS, OPERAND_is_turned);
  for (var i = lane; i < TILE * STEP_PIECES; i += WORKGROUP_SIZE) {
    let line = i / line_pieces;
    let piece = i % line_pieces;
    let place = first + vec2(line, 4u * piece);
    var values = Piece();
    if (all(place < end)) {
      values = OPERAND_four(start + dot(place, step), step.y, end.y - place.y);
    }
    OPERAND_keep(line, piece, values);
  }
}
