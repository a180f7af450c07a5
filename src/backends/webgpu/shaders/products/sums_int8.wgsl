// int8, summed exactly in int32.

#include "products/codes.wgsl"

alias Sum = i32;

fn add_piece(sum: Sum, a: Piece, b: Piece) -> Sum { return sum + dot_codes(a, b); }

fn total(job: Job, row: u32, column: u32, sum: Sum, bias: i32) -> i32 { return sum + bias; }
