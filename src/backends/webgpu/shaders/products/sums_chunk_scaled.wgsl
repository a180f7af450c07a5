// Codes with a scale for each chunk. Chunks are summed exactly, and added in float32.

#include "products/codes.wgsl"

alias Sum = f32;

fn add_piece(sum: Sum, a: Piece, b: Piece) -> Sum {
  return fma(f32(dot_codes(a, b)), a.scale * b.scale, sum);
}

fn total(job: Job, row: u32, column: u32, sum: Sum, bias: f32) -> f32 { return sum + bias; }
