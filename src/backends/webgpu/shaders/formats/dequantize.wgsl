// Row r of y is row r of x, or row `ids[r]` if it gathers. y starts at a multiple of 4 bytes.
//
// An invocation decodes one chunk. The workgroup then exchanges them, so that neighbours store
// neighbouring words.

const PER_WORD = 4u / y_itemsize;

// Nine to a chunk, which spreads the invocations over the banks.
var<workgroup> decoded: array<vec4<f32>, 9u * WORKGROUP_SIZE>;
// Where in y each chunk starts, and the columns left in its row.
var<workgroup> places: array<vec2<u32>, WORKGROUP_SIZE>;

fn decode_chunk(i: u32, lane: u32) {
  let row = i / params.chunks;
  let chunk = i % params.chunks;
  var values = x_decode(select(row, ids_word(2u * row), params.gathers != 0u), chunk);
  for (var j = 0u; j < 8u; j++) {
    decoded[9u * lane + j] = values[j];
  }
  places[lane] = vec2(row * params.x_columns + 32u * chunk, columns_left(params.x_columns, chunk));
}

// A word's worth of the workgroup's values, from value `i` on.
fn store_values(i: u32) {
  let place = places[i / 32u];
  let at = place.x + i % 32u;
  let count = min(place.y - min(place.y, i % 32u), PER_WORD);
  let four = decoded[i / 4u + i / 32u];
  let two = select(four.xy, four.zw, (i & 2u) != 0u);
  if (PER_WORD == 2u && count == 2u && at % 2u == 0u) {
    y_store_word(at / 2u, y_encode(two.x) | (y_encode(two.y) << 16u));
    return;
  }
  for (var j = 0u; j < count; j++) {
    y_store(at + j, select(two.x, two.y, ((i + j) & 1u) != 0u));
  }
}

fn kernel(group: u32, lane: u32) {
  let first = group * WORKGROUP_SIZE;
  let chunks = min(WORKGROUP_SIZE, params.count - first);
  if (lane < chunks) {
    decode_chunk(first + lane, lane);
  }
  workgroupBarrier();
  for (var i = lane * PER_WORD; i < 32u * chunks; i += WORKGROUP_SIZE * PER_WORD) {
    store_values(i);
  }
}
