#pragma once

#include <exception>

namespace nybble::cli {

/// The name of nybble's class for `error`, such as "FormatError", or null if none fits. The
/// command's JSON and the Python package both name errors by it.
const char* error_type(const std::exception& error);

}  // namespace nybble::cli
