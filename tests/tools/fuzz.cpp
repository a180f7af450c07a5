// libFuzzer's way into the reader that NYBBLE_FUZZ_READER names. scripts/fuzz runs it.

#include <cstdint>
#include <cstdlib>

#include "fuzz/readers.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const kReader = std::getenv("NYBBLE_FUZZ_READER");
  nybble::testing::feed_reader(kReader != nullptr ? kReader : "tensors",
                               {reinterpret_cast<const char*>(data), size});
  return 0;
}
