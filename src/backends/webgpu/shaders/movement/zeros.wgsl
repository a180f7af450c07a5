fn each(i: u32) {
  y_store_word(i, 0u);
}
