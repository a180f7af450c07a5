// Usage: export_tokenizer SOURCE VOCABULARY_SIZE OUTPUT
//
// Writes a tokenizer as a GGUF file without tensors, for the peer tests to give to llama.cpp.

#include <exception>
#include <iostream>
#include <string>

#include "io/atomic_file.h"
#include "io/gguf_writer.h"
#include "text/tokenizer_export.h"

int main(int argc, char** argv) try {
  if (argc != 4) return 2;
  nybble::GgufMetadata metadata =
      nybble::text::gguf_tokenizer_metadata(argv[1], std::stoll(argv[2]));
  metadata.emplace_back("general.architecture", std::string("llama"));
  nybble::AtomicFile file(argv[3]);
  nybble::write_gguf(file, {}, metadata, {});
  file.commit();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
