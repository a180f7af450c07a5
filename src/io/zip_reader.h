#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/integers.h"
#include "io/mapped_file.h"

namespace nybble {

/// Fills `count` bytes at `destination` with those that come next, or throws FormatError.
using ByteStream = std::function<void(char* destination, Index count)>;

/// A file in a zip archive. The members of one archive are for one thread at a time.
struct ZipMember {
  std::string name;
  Index bytes;  ///< Uncompressed, as the archive claims.
  /// The checksum is verified when the last byte is read.
  std::function<ByteStream()> open;
};

/// The members other than folders, which must be stored or deflated.
/// @throws FormatError naming the path.
std::vector<ZipMember> read_zip(const MappedFile& file);

}  // namespace nybble
