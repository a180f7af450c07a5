#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "io/file_limits.h"
#include "io/mapped_file.h"

namespace nybble {

/// Reads a little-endian header from the front of a file. Passing the end, or kMaxParsedBytes,
/// is a FormatError.
class ByteReader {
 public:
  explicit ByteReader(MappedFile file) : file_(std::move(file)), rest_(file_.bytes()) {}

  const MappedFile& file() const { return file_; }
  std::uint64_t position() const { return file_.bytes().size() - rest_.size(); }

  std::string_view read_bytes(std::uint64_t count) {
    expect_room(count, 1, "bytes");
    check_file_limit(file_.path(), "bytes of header", position() + count, kMaxParsedBytes);
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  template <class T>
  T read() {
    T value{};
    std::memcpy(&value, read_bytes(sizeof(T)).data(), sizeof(T));
    return value;
  }

  /// Checks that `count` items of at least `item_bytes` each can still follow.
  void expect_room(std::uint64_t count, std::uint64_t item_bytes, std::string_view items) const {
    if (count > rest_.size() / item_bytes) {
      reject("cut off or corrupt: ", count, " ", items, " should follow byte ", position(),
             ", and the file has ", file_.size(), " bytes");
    }
  }

  template <class... Parts>
  [[noreturn]] void reject(const Parts&... cause) const {
    reject_file(file_.path(), cause...);
  }

 private:
  MappedFile file_;
  std::string_view rest_;
};

}  // namespace nybble
