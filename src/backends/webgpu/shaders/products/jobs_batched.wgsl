// Every row of every matrix, over the whole depth.

fn job_at(i: u32) -> Job {
  let row = i % params.row_tiles * params.tile_rows;
  let end_row = min(row + params.tile_rows, params.rows);
  return Job(i / params.row_tiles, row, end_row, 0u, params.depth, 0u, 0u);
}
