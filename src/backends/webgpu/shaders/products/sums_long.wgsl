// int64, which wraps. The other integers and bool are widened to it first.

alias Sum = Long;
alias Piece = Long;
alias Chunk = Long;
const PIECE_DEPTH = 1u;
const CHUNK_DEPTH = 1u;
const STEP_PIECES = 2u;

fn add_piece(sum: Sum, a: Piece, b: Piece) -> Sum { return long_add(sum, long_multiply(a, b)); }
fn add_chunk(sum: Sum, a: Chunk, b: Chunk) -> Sum { return add_piece(sum, a, b); }
fn add_sums(a: Sum, b: Sum) -> Sum { return long_add(a, b); }

fn total(job: Job, row: u32, column: u32, sum: Sum, bias: Long) -> Long {
  return long_add(sum, bias);
}
