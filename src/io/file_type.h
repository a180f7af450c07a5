#pragma once

#include <filesystem>
#include <optional>

#include "nybble/io.h"

namespace nybble {

/// The type whose extension `path` ends in, in any letter case.
std::optional<FileType> file_type_of(const std::filesystem::path& path);

}  // namespace nybble
