#pragma once

#include <fstream>
#include <span>
#include <string>
#include <string_view>

#include "nybble/io.h"
#include "support/errors.h"
#include "support/files.h"

// What the tests of the tensor file formats share.

namespace nybble::testing {

inline std::span<const std::byte> as_span(const std::string& bytes) {
  return std::as_bytes(std::span(bytes));
}

inline std::string as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// `text` with the first `old` replaced.
inline std::string replaced(std::string text, std::string_view old, std::string_view with) {
  return text.replace(text.find(old), old.size(), with);
}

/// The little-endian bytes of `values`, back to back.
template <class... Values>
std::string bytes_of(Values... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof values) + ...);
}

/// Checks the matrix that tests/data/io/generate.py stores under each dtype's name.
inline void expect_matrix_in_each_dtype(const TensorMap& tensors) {
  for (const char* dtype :
       {"int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"}) {
    SCOPED_TRACE(dtype);
    const Tensor& matrix = tensors.at(dtype);
    EXPECT_EQ(matrix.dtype(), parse_dtype(dtype));
    EXPECT_EQ(matrix.shape(), (Shape{2, 3}));
    EXPECT_THAT(matrix.to_vector<double>(), ::testing::ElementsAre(-3, -2, -1, 0, 1, 100));
  }
}

inline void expect_cut_off_at_every_length(std::string_view fixture) {
  const std::string whole = read_bytes(data_path("io") / fixture);
  ASSERT_FALSE(whole.empty());
  const TempFolder folder;
  const std::filesystem::path path = folder.write(fixture, whole);
  for (std::size_t length = whole.size() - 1; length > 0; --length) {
    SCOPED_TRACE(length);
    std::filesystem::resize_file(path, length);
    EXPECT_THAT([&] { load(path); },
                ::testing::ThrowsMessage<FormatError>(::testing::AllOf(
                    ::testing::StartsWith(path.string()), ::testing::HasSubstr("cut off"))));
  }
}

/// Whichever byte is damaged, the file is refused by name, or else all its values can be read.
/// A `step` tries fewer bytes of a file that is slow to open.
inline void expect_no_crash_from_any_damaged_byte(std::string_view fixture, int step = 1) {
  const std::string whole = read_bytes(data_path("io") / fixture);
  const TempFolder folder;
  const std::filesystem::path path = folder.write(fixture, whole);
  std::fstream file(path, std::ios::binary | std::ios::in | std::ios::out);
  int refused = 0;
  for (std::int64_t position = 0; position < std::ssize(whole); position += step) {
    for (const int flipped_bits : {0x01, 0x80}) {
      file.seekp(position).put(static_cast<char>(whole[position] ^ flipped_bits)).flush();
      try {
        for (const auto& [name, tensor] : load(path)) tensor.to_vector<std::complex<double>>();
      } catch (const FormatError& error) {
        EXPECT_THAT(error.what(), ::testing::StartsWith(path.string()));
        ++refused;
      }
    }
    file.seekp(position).put(whole[position]);
  }
  EXPECT_GT(refused, 0);
}

}  // namespace nybble::testing
