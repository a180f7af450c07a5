// Row r of y is row `ids[r]` of x, or row r if there are no ids.
//
// An invocation decodes one chunk. The workgroup then exchanges them, so that neighbours store side
// by side.

// Nine to a chunk, which spreads the invocations over the banks.
var<workgroup> decoded: array<vec4<f32>, 9u * WORKGROUP_SIZE>;

fn kernel(group: u32, lane: u32) {
  let first = group * WORKGROUP_SIZE;
  let own = min(first + lane, params.count - 1u);
  let row = own / params.chunks;
  var values = x_decode(select(row, ids_word(2u * row), ids_is_present), own % params.chunks);
  for (var i = 0u; i < 8u; i++) {
    decoded[9u * lane + i] = values[i];
  }
  workgroupBarrier();

  for (var i = lane; i < 8u * min(WORKGROUP_SIZE, params.count - first); i += WORKGROUP_SIZE) {
    let chunk = first + i / 8u;
    let column = 32u * (chunk % params.chunks) + 4u * (i % 8u);
    let at = chunk / params.chunks * params.x_columns + column;
    let four = decoded[i + i / 8u];
    if (y_itemsize == 2u && column + 4u <= params.x_columns) {
      y_store4(at, four);
      continue;
    }
    for (var j = 0u; j < 4u && column + j < params.x_columns; j++) {
      y_store(at + j, four[j]);
    }
  }
}
