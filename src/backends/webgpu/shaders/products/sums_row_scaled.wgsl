// Codes with one scale for each row of a and of b. They are summed exactly, and scaled at the end.

#include "products/codes.wgsl"

alias Sum = i32;

fn add_piece(sum: Sum, a: Piece, b: Piece) -> Sum { return sum + dot_codes(a, b); }

fn total(job: Job, row: u32, column: u32, sum: Sum, bias: f32) -> f32 {
  if (job.depth == job.end_depth) {
    return bias;
  }
  return f32(sum) * a_chunk(job.matrix, row, 0u).scale * b_chunk(job.matrix, column, 0u).scale +
         bias;
}
