// The job list of job.wgsl for one run of rows to each matrix, in order, as long as `counts` say.
// The rows after the last run have no depth, which gives zeros, and spare jobs have no rows.
//
// Limits: One loop iteration for each matrix.

fn each(job: u32) {
  var words = array(0u, 0u, 0u, 0u, 0u);
  var first_row = 0u;
  var first_job = 0u;
  for (var matrix = 0u; matrix <= params.matrices; matrix++) {
    let is_rest = matrix == params.matrices;
    var rows = params.rows - first_row;
    if (!is_rest) {
      rows = min(rows, counts_load(matrix).x);
    }
    let jobs = (rows + params.tile_rows - 1u) / params.tile_rows;
    if (job < first_job + jobs) {
      let row = first_row + (job - first_job) * params.tile_rows;
      let end_row = min(row + params.tile_rows, first_row + rows);
      words = array(select(matrix, 0u, is_rest), row, end_row, 0u,
                    select(params.depth, 0u, is_rest));
      break;
    }
    first_row += rows;
    first_job += jobs;
  }
  for (var i = 0u; i < 5u; i++) {
    list_store(5u * job + i, bitcast<i32>(words[i]));
  }
}
