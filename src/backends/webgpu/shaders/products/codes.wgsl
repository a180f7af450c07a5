// What the sums of int8 share: chunks of 32 codes, whose dot product is exact in int32.

struct Chunk {
  low: vec4<u32>,
  high: vec4<u32>,
  scale: f32,
}
alias Piece = Chunk;
const PIECE_DEPTH = 32u;
const CHUNK_DEPTH = 32u;
const STEP_PIECES = 2u;

fn dot16(a: vec4<u32>, b: vec4<u32>) -> i32 {
  return dot4I8Packed(a.x, b.x) + dot4I8Packed(a.y, b.y) + dot4I8Packed(a.z, b.z) +
         dot4I8Packed(a.w, b.w);
}

fn dot_codes(a: Chunk, b: Chunk) -> i32 { return dot16(a.low, b.low) + dot16(a.high, b.high); }

fn add_chunk(sum: Sum, a: Chunk, b: Chunk) -> Sum { return add_piece(sum, a, b); }
fn add_sums(a: Sum, b: Sum) -> Sum { return a + b; }
