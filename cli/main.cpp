#include <cstdlib>

#include "command_line.h"

int main(int argc, char** argv) {
  // Outside a desktop session, Mesa's layer for choosing a display's GPU prints an error.
  if (std::getenv("XDG_RUNTIME_DIR") == nullptr) setenv("NODEVICE_SELECT", "1", /*replace=*/0);
  return nybble::cli::run({argv + 1, argv + argc});
}
