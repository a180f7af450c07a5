#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace nybble {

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
  /// How many consecutive values of a row share a scale; 0 if the whole row does.
  std::int64_t block_size() const;
  /// Stored bits for each value, counting block scales but not a row's single scale.
  double bits_per_value() const;

  /// The descriptor, which is private to the library.
  const FormatSpec& spec() const { return *spec_; }

  friend bool operator==(Format a, Format b) { return a.spec_ == b.spec_; }

 private:
  const FormatSpec* spec_;
};

/// Every format, in the registry's order.
std::vector<Format> formats();

std::ostream& operator<<(std::ostream& out, Format format);

}  // namespace nybble
