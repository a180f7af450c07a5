// The product of up to four rows, whose time is that of reading b once. See job.wgsl.
//
// Layout:   A team of `params.team` lanes shares the depth of one column, chunk by chunk. Runs of
//           `params.run` neighbouring lanes read neighbouring chunks of a row of b. The next run
//           has the same chunks of the next row, so that it shares the loads of a.
// Limits:   A chunk takes 5 loop iterations, and those of decoding it.
// Numerics: Each lane sums its chunks in order, and the lanes' sums are added in order. The length
//           of a run changes no bit.

#include "products/job.wgsl"

const MOST_ROWS = 4u;

// Not in registers, since the row is a varying index.
var<workgroup> sums: array<array<Sum, WORKGROUP_SIZE>, MOST_ROWS>;

fn kernel(group: u32, lane: u32) {
  let job = job_of(group);
  let rows = job.end_row - job.row;
  let across = lane / params.run % params.tile_columns;
  let member = lane / (params.run * params.tile_columns) * params.run + lane % params.run;
  let own = member * params.tile_columns + across;
  let column = job.column + across;

  for (var row = 0u; row < rows; row++) {
    sums[row][own] = Sum();
  }
  if (column < params.columns) {
    let stride = params.team * CHUNK_DEPTH;
    for (var depth = job.depth + member * CHUNK_DEPTH; depth < job.end_depth; depth += stride) {
      let chunk = depth / CHUNK_DEPTH;
      let b = b_chunk(job.matrix, column, chunk);
      for (var row = 0u; row < rows; row++) {
        sums[row][own] = add_chunk(sums[row][own], a_chunk(job.matrix, job.row + row, chunk), b);
      }
    }
  }
  workgroupBarrier();

  if (column < params.columns) {
    for (var row = member; row < rows; row += params.team) {
      var sum = Sum();
      for (var i = across; i < WORKGROUP_SIZE; i += params.tile_columns) {
        sum = add_sums(sum, sums[row][i]);
      }
      store_sum(job, job.row + row, column, sum);
    }
  }
}
