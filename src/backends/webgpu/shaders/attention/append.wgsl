// Writes four columns of one key and its value to the cache. Attention reads nothing of a cache
// but what was appended.

fn each(i: u32) {
  let column = 4u * (i % params.quads);
  let item = i / params.quads % params.k_count;
  let head = i / params.quads / params.k_count;

  let key = k_four(k_start(head, item), column);
  let start = keys_start(head, params.position + item);
  for (var c = 0u; c < 4u && column + c < params.k_size; c++) {
    keys_store(keys_at(start, column + c), key[c]);
  }
  if (column < params.v_size) {
    values_store4(values_start(head, params.position + item) + column,
                  v_four(v_start(head, item), column));
  }
}
