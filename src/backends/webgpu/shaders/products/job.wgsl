// What the two product kernels share. They compute y = a * transpose(b) + bias, and each workgroup
// takes some rows and columns of one matrix of y, over one slice of the depth.
//
// A sums_*.wgsl file gives the arithmetic:
//
//     Piece, Chunk, CHUNK_DEPTH   neighbours along the depth: what is multiplied, and what is read
//     fn add_piece(sum: Sum, a: Piece, b: Piece) -> Sum, and add_chunk likewise
//     fn add_sums(a: Sum, b: Sum) -> Sum
//     fn total(job: Job, row: u32, column: u32, sum: Sum, bias: y_value) -> y_value

struct Job {
  matrix: u32,
  row: u32,
  end_row: u32,
  depth: u32,
  end_depth: u32,
  column: u32,
  slice: u32,
}

// Job `i`, for all its columns and slices. Segments come as a list, five words to a job. Otherwise
// the jobs are every row of every matrix.
fn job_at(i: u32) -> Job {
  if (params.has_list != 0u) {
    let at = 5u * i;
    return Job(list_word(at), list_word(at + 1u), list_word(at + 2u), list_word(at + 3u),
               list_word(at + 4u), 0u, 0u);
  }
  let row_tiles = (params.rows + params.tile_rows - 1u) / params.tile_rows;
  let row = i % row_tiles * params.tile_rows;
  let end_row = min(row + params.tile_rows, params.rows);
  return Job(i / row_tiles, row, end_row, 0u, params.depth, 0u, 0u);
}

// Workgroups run down a band of jobs before they move to the next columns, so that those which run
// together find both operands in the cache.
const BAND = 8u;

fn job_of(group: u32) -> Job {
  let tiles = params.jobs * params.column_tiles;
  let tile = group % tiles;
  let band_start = tile / (BAND * params.column_tiles) * BAND;
  let height = min(BAND, params.jobs - band_start);
  let in_band = tile - band_start * params.column_tiles;

  var job = job_at(band_start + in_band % height);
  job.column = in_band / height * params.tile_columns;
  job.slice = group / tiles;
  job.depth = min(job.depth + (params.turn + job.slice) * params.slice_depth, job.end_depth);
  job.end_depth = job.depth + min(params.slice_depth, job.end_depth - job.depth);
  return job;
}

// Slices that run together each have a y of their own, and the first has the bias. Those that take
// turns add to one y.
fn store_sum(job: Job, row: u32, column: u32, sum: Sum) {
  let at = job.slice * params.y_size + y_position(job.matrix, row, column);
  var bias = y_value();
  if (params.turn > 0u) {
    bias = y_load(at);
  } else if (params.has_bias != 0u && job.slice == 0u) {
    bias = bias_load(bias_position(job.matrix, row, column));
  }
  y_store(at, total(job, row, column, sum, bias));
}
