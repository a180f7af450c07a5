// Stores the narrow elements of a contiguous y a word at a time.

const PER_WORD = 4u / y_itemsize;

fn each(word: u32) {
  let first = word * PER_WORD;
  let count = min(PER_WORD, params.count - first);
  var bits = 0u;
  for (var i = 0u; i < count; i++) {
    bits |= y_encode(element(first + i)) << (8u * y_itemsize * i);
  }
  if (count == PER_WORD) {
    y_store_word(word, bits);
  } else {
    y_store_bits(word, (1u << (8u * y_itemsize * count)) - 1u, bits);
  }
}
