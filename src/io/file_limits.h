#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "io/file_error.h"

// The limits that several readers share, and that writers keep to. docs/limits.md lists them all.
namespace nybble {

/// Of anything but tensor data that is held whole. The largest tokenizers take about a tenth.
inline constexpr std::uint64_t kMaxParsedBytes = 256 << 20;
/// Of JSON or of GGUF's arrays. One byte of a file can become a value of 16 bytes or more.
inline constexpr std::uint64_t kMaxParsedValues = 1 << 24;
/// Tensors, metadata keys or members of an archive.
inline constexpr std::uint64_t kMaxFileEntries = 1 << 20;
/// Each takes a mapping, and Linux gives a process about 65,000.
inline constexpr std::uint64_t kMaxModelFiles = 1 << 14;

/// @throws FormatError, naming `path`, if `found` is over `limit`. `items` is a plural.
inline void check_file_limit(const std::filesystem::path& path, std::string_view items,
                             std::uint64_t found, std::uint64_t limit) {
  if (found > limit) reject_file(path, "too many ", items, ": ", found, "; the limit is ", limit);
}

}  // namespace nybble
