#include "nybble/version.h"

namespace nybble {

std::string_view version() { return NYBBLE_VERSION; }

}  // namespace nybble
