#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "core/function_ref.h"
#include "core/integers.h"
#include "nybble/dtype.h"
#include "nybble/shape.h"

namespace nybble {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// What comes before the elements of a .npy file.
struct NpyHeader {
  Shape shape;
  std::optional<DType> dtype;  ///< Not set if nybble lacks it.
  std::string type;            ///< The dtype for people, such as "uint16" or "object".
  bool is_big_endian;
  bool is_fortran_order;
  Index bytes;  ///< Of the header itself.
};

bool numpy_has(DType dtype);

/// Reads version 1, 2 or 3. `read(count)` gives the next bytes, and throws if there are too few.
/// @throws FormatError, naming `path` and the tensor `name`.
NpyHeader read_npy_header(const std::filesystem::path& path, std::string_view name,
                          FunctionRef<std::string(Index)> read);

/// The header of a little-endian, row-major array of a dtype that NumPy has.
std::string npy_header(DType dtype, const Shape& shape);

}  // namespace nybble
