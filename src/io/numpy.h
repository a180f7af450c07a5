#pragma once

#include <string>

#include "io/stored_tensor.h"

// NumPy's .npy, one array, and .npz, a zip archive of those. Elements are copied and never mapped,
// because NumPy rewrites files in place. Errors name the path.
namespace nybble {

/// The file's array, as `name`.
OpenedFile open_npy(const MappedFile& file, const std::string& name);
OpenedFile open_npz(const MappedFile& file);

}  // namespace nybble
