#pragma once

#include <locale>
#include <sstream>
#include <string>

namespace nybble {

/// Joins anything printable into the text of an error, or a name, whatever the program's locale.
template <class... Parts>
[[gnu::cold, gnu::noinline]] std::string message(const Parts&... parts) {
  std::ostringstream out;
  out.exceptions(std::ios::badbit);  // Or a failed allocation would cut the text short.
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

}  // namespace nybble
