#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "io/gguf_types.h"
#include "io/output.h"

namespace nybble {

/// Builds the bytes of a GGUF header.
class GgufBytes {
 public:
  const std::string& bytes() const { return bytes_; }

  template <class T>
    requires std::is_arithmetic_v<T> || std::is_enum_v<T>
  void add(T number) {
    bytes_ += bytes_in(number);
  }
  void add(std::string_view text) {
    add(std::uint64_t{text.size()});
    bytes_ += text;
  }
  template <class T>
  void add(const std::vector<T>& elements) {
    add(type_of<T>());
    add(std::uint64_t{elements.size()});
    for (const T& element : elements) add(element);
  }
  void add(const GgufBytes& other) { bytes_ += other.bytes_; }

  template <class T>
  static constexpr GgufValueType type_of() {
    using enum GgufValueType;
    if constexpr (std::is_same_v<T, bool>) {
      return kBool;
    } else if constexpr (std::is_floating_point_v<T>) {
      return sizeof(T) == 4 ? kFloat32 : kFloat64;
    } else if constexpr (std::is_integral_v<T>) {
      constexpr GgufValueType kIntegers[2][4] = {{kUInt8, kUInt16, kUInt32, kUInt64},
                                                 {kInt8, kInt16, kInt32, kInt64}};
      return kIntegers[std::is_signed_v<T> ? 1 : 0][std::bit_width(sizeof(T)) - 1];
    } else {
      return std::is_convertible_v<T, std::string_view> ? kString : kArray;
    }
  }

 private:
  std::string bytes_;
};

/// A metadata value for a GGUF file: a number, bool or string, or a vector of one of those. The C++
/// type is the stored one, so `std::uint32_t{8}` is a UINT32.
class GgufValue {
 public:
  template <class T>
  GgufValue(const T& value) {
    encoded_.add(GgufBytes::type_of<T>());
    encoded_.add(value);
  }

  /// The type, then the value.
  const GgufBytes& encoded() const { return encoded_; }

 private:
  GgufBytes encoded_;
};

/// Written in this order.
using GgufMetadata = std::vector<std::pair<std::string, GgufValue>>;

}  // namespace nybble
