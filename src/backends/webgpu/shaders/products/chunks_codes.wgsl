// The chunks of the weight w, a stack of matrices in an integer format, as codes and a scale.

fn b_chunk(matrix: u32, row: u32, chunk: u32) -> Chunk {
  let integers = w_integers(matrix * params.b_rows + row, chunk);
  return Chunk(integers.codes[0], integers.codes[1], integers.scale);
}
