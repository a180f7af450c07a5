// The product of many rows. See job.wgsl.
//
// Layout:   128 lanes compute 64 x 64 outputs, each keeping two blocks of 4 x 4 in registers. They
//           move along the depth STEP_PIECES pieces at a time, which a stage_*.wgsl file for each
//           operand brings into workgroup memory. Neighbouring lanes write neighbouring columns.
// Limits:   A step takes 16 loop iterations at most, and those of decoding one chunk.
// Numerics: Each output is one running sum in the order of the depth, whatever the layouts.

#include "products/job.wgsl"

const TILE = 64u;
const BLOCKS = TILE / 4u;
const STEP_DEPTH = STEP_PIECES * PIECE_DEPTH;

// One piece of each of four neighbouring rows.
alias Block = array<Piece, 4>;
alias RowSums = array<Sum, 4>;
alias BlockSums = array<RowSums, 4>;

fn add_row(sums: RowSums, a: Piece, b: Block) -> RowSums {
  return RowSums(add_piece(sums[0], a, b[0]), add_piece(sums[1], a, b[1]),
                 add_piece(sums[2], a, b[2]), add_piece(sums[3], a, b[3]));
}

fn add_block(sums: BlockSums, a: Block, b: Block) -> BlockSums {
  return BlockSums(add_row(sums[0], a[0], b), add_row(sums[1], a[1], b),
                   add_row(sums[2], a[2], b), add_row(sums[3], a[3], b));
}

fn kernel(group: u32, lane: u32) {
  let job = job_of(group);
  let a_source = Source(job.matrix, job.row, job.end_row, job.end_depth);
  let b_source = Source(job.matrix, job.column, params.columns, job.end_depth);
  let down = 2u * (lane / BLOCKS);
  let across = lane % BLOCKS;
  let row = job.row + 4u * down;
  let column = job.column + 4u * across;
  let has_outputs = row < job.end_row && column < params.columns;

  var upper: BlockSums;
  var lower: BlockSums;
  for (var depth = job.depth; depth < job.end_depth; depth += STEP_DEPTH) {
    a_stage(a_source, depth, lane);
    b_stage(b_source, depth, lane);
    workgroupBarrier();
    if (has_outputs) {
      for (var piece = 0u; piece < STEP_PIECES; piece++) {
        let b = b_block(across, piece);
        upper = add_block(upper, a_block(down, piece), b);
        lower = add_block(lower, a_block(down + 1u, piece), b);
      }
    }
    workgroupBarrier();
  }

  if (has_outputs) {
    // A copy, since an array with a varying index cannot stay in registers.
    var sums = array(upper, lower);
    for (var i = 0u; i < min(8u, job.end_row - row); i++) {
      for (var j = 0u; j < min(4u, params.columns - column); j++) {
        store_sum(job, row + i, column + j, sums[i / 4u][i % 4u][j]);
      }
    }
  }
}

// The rows of an operand that a workgroup stages.
struct Source {
  matrix: u32,
  row: u32,
  end_row: u32,
  end_depth: u32,
}

// Where one of the four pieces of a block is staged. The exclusive or sends the lanes of any
// stage_*.wgsl to different banks, without padding.
fn slot(block: u32, piece: u32, member: u32) -> u32 {
  return (4u * piece + member) * BLOCKS + (block ^ piece ^ (2u * member));
}
