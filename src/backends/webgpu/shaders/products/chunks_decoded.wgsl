// The chunks of the weight w, a stack of matrices in any format, as floats.

fn b_chunk(matrix: u32, row: u32, chunk: u32) -> Chunk {
  return w_decode(matrix * params.b_rows + row, chunk);
}
