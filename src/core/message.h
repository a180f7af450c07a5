#pragma once

#include <sstream>
#include <string>

namespace nybble {

/// Joins anything printable into the text of an error.
template <class... Parts>
[[gnu::cold, gnu::noinline]] std::string message(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

}  // namespace nybble
