#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "nybble/dtype.h"
#include "nybble/shape.h"

namespace nybble {

/// A number type of eight bits or fewer. EeMm has a sign, e exponent bits and m mantissa bits.
/// E8M0 is an unsigned power of two. An int4 code is its value plus 8.
enum class Element : std::uint8_t { kE4M3, kE5M2, kE2M3, kE3M2, kE2M1, kE8M0, kInt8, kInt4 };

/// Such as "e4m3".
std::string_view name(Element element);
/// The element of that name, in any letter case. ml_dtypes' names work too.
/// @throws FormatError for any other name.
Element parse_element(std::string_view name);

/// How an MX block gets its power of two.
enum class ScaleRule : std::uint8_t {
  kFloor,  ///< The OCP standard's: finer steps, but the largest values may saturate.
  kUp,     ///< TransformerEngine's: nothing saturates.
};

/// "floor" or "up".
std::string_view name(ScaleRule rule);
/// @throws FormatError unless `name` is one of those, in any letter case.
ScaleRule parse_scale_rule(std::string_view name);

/// The values that share a scale or a palette, with all axes but the last taken as rows. 0 stands
/// for all: {1, 0} is a row, and {0, 0} the tensor.
struct BlockShape {
  constexpr BlockShape(std::int64_t row_count, std::int64_t column_count)
      : rows(row_count), columns(column_count) {}
  constexpr BlockShape(std::int64_t values) : BlockShape(1, values) {}

  friend bool operator==(BlockShape, BlockShape) = default;

  std::int64_t rows;
  std::int64_t columns;
};

struct FormatSpec;

/// A low-precision number format, such as "q4_0". A cheap handle on a row of the registry.
class Format {
 public:
  /// Finds a format by name, in any letter case.
  /// @throws FormatError, listing the known names, if there is none.
  Format(std::string_view name);
  Format(const char* name) : Format(std::string_view(name)) {}
  Format(const std::string& name) : Format(std::string_view(name)) {}
  explicit Format(const FormatSpec& spec) : spec_(&spec) {}

  std::string_view name() const;
  /// One line for people.
  std::string_view description() const;
  /// The default block.
  BlockShape block() const;
  /// How many consecutive values of a row are in that block; 0 if all are.
  std::int64_t block_size() const { return block().columns; }
  /// What the length of a row must be a multiple of: a GGUF type's block, or else 1.
  std::int64_t row_multiple() const;
  /// Stored bits for each float32 value, with the scales of blocks but not of rows or the tensor.
  double bits_per_value() const;
  /// All the bytes that such a tensor takes, with the default options.
  /// @throws ShapeError if the format cannot hold that shape.
  std::int64_t nbytes(const Shape& shape, DType dtype = DType::kFloat32) const;
  /// The names of the QuantizeOptions that it takes.
  std::vector<std::string_view> options() const;

  /// The descriptor, which is private to the library.
  const FormatSpec& spec() const { return *spec_; }

  friend bool operator==(Format a, Format b) { return a.spec_ == b.spec_; }

 private:
  const FormatSpec* spec_;
};

/// Every format, in the registry's order.
std::vector<Format> formats();

std::ostream& operator<<(std::ostream& out, Format format);
std::ostream& operator<<(std::ostream& out, Element element);
std::ostream& operator<<(std::ostream& out, BlockShape block);

}  // namespace nybble
