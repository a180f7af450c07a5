#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/unwritten_array.h"

namespace nybble {

/// A file for a zip archive: a header, then the elements of a tensor.
struct ZipInput {
  std::string name;
  std::string header;
  Index element_bytes;
  std::function<Tensor()> make;  ///< As UnwrittenArray's.
};

/// Writes an archive without compression or dates, so that the same members give the same bytes.
void write_zip(Output& out, const std::vector<ZipInput>& members, SaveProgress& progress);

}  // namespace nybble
