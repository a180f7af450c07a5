// Decodes what allows no wide loads, given `OPERAND_four(OPERAND_row_start(row), columns)`.

#include "decoding/chunks.wgsl"

fn OPERAND_decode(row: u32, chunk: u32) -> ChunkValues {
  let start = OPERAND_row_start(row);
  var values: ChunkValues;
  for (var i = 0u; i < 8u; i++) {
    let first = 32u * chunk + 4u * i;
    let four = OPERAND_four(start, first + vec4(0u, 1u, 2u, 3u));
    values[i] = zero_from(params.OPERAND_columns, first, four);
  }
  return values;
}
