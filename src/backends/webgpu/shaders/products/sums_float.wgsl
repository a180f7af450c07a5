// Floats of any width, summed in float32.

alias Sum = f32;
alias Piece = vec4<f32>;
alias Chunk = array<vec4<f32>, 8>;
const PIECE_DEPTH = 4u;
const CHUNK_DEPTH = 32u;
const STEP_PIECES = 8u;

// Not `dot`, whose order is the driver's choice.
fn add_piece(sum: Sum, a: Piece, b: Piece) -> Sum {
  return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
}

// Four independent sums, so that no multiplication waits for the one before it.
fn add_chunk(sum: Sum, a: Chunk, b: Chunk) -> Sum {
  let half = fma(a[3], b[3], fma(a[2], b[2], fma(a[1], b[1], a[0] * b[0])));
  let whole = fma(a[7], b[7], fma(a[6], b[6], fma(a[5], b[5], fma(a[4], b[4], half))));
  return sum + ((whole.x + whole.y) + (whole.z + whole.w));
}

fn add_sums(a: Sum, b: Sum) -> Sum { return a + b; }

fn total(job: Job, row: u32, column: u32, sum: Sum, bias: f32) -> f32 { return sum + bias; }
