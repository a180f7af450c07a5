#pragma once

#include <string>
#include <vector>

namespace nybble::cli {

/// Runs the `nybble` command with `arguments`, which leave out the program's name. Returns the
/// exit status: 0, 1 for a failure, or 2 for a wrong call.
int run(std::vector<std::string> arguments);

}  // namespace nybble::cli
