// For a cross build, which has no libzip.

#include "io/zip_reader.h"
#include "io/zip_writer.h"
#include "nybble/error.h"

namespace nybble {

std::vector<ZipMember> read_zip(const MappedFile& /*file*/) {
  throw IoError("this build reads no zip archives");
}

void write_zip(Output& /*out*/, const std::vector<ZipInput>& /*members*/,
               SaveProgress& /*progress*/) {
  throw IoError("this build writes no zip archives");
}

}  // namespace nybble
