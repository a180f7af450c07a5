// How workgroups share x [A, rows, width]. Each column is cut into segments, and `depth` lanes work
// on one, with STEPS rows each. Neighbouring lanes take `breadth` neighbouring columns and
// then go down the rows, so their loads are adjacent whatever the width. Lanes that are left over
// take further segments. Both counts are powers of two.

struct Share {
  first: u32,  // Where the segment starts in x.
  rows: u32,  // Of the segment; 0 for a lane with nothing to do.
  level: u32,  // This lane's place among those of the segment, which are `breadth` lanes apart.
  segment: u32,
  result: u32,  // Where the segment belongs in [A, segments, width].
}

fn share_of(group: u32, lane: u32) -> Share {
  let team = params.breadth * params.depth;
  let tile = group * (WORKGROUP_SIZE / team) + lane / team;
  let column = tile % params.strips * params.breadth + lane % params.breadth;
  let band = tile / params.strips;
  let segment = band % params.segments;
  let row = segment * params.depth * STEPS;
  let is_inside = band < params.bands && column < params.width;
  return Share((band / params.segments * params.rows + row) * params.width + column,
               select(0u, min(params.depth * STEPS, params.rows - row), is_inside),
               lane % team / params.breadth, segment, band * params.width + column);
}
