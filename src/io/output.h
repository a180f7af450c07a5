#pragma once

#include <filesystem>
#include <string_view>
#include <utility>

#include "core/integers.h"

namespace nybble {

/// Where a file's bytes go.
class Output {
 public:
  explicit Output(std::filesystem::path path) : path_(std::move(path)) {}
  virtual ~Output() = default;
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;

  /// What errors call it.
  const std::filesystem::path& path() const { return path_; }

  Index position() const { return position_; }
  /// A gap that this leaves must be filled later.
  void seek(Index position) { position_ = position; }

  void write(std::string_view bytes) {
    if (!bytes.empty()) write_at(position_, bytes);
    position_ += std::ssize(bytes);
  }

 private:
  virtual void write_at(Index position, std::string_view bytes) = 0;

  std::filesystem::path path_;
  Index position_ = 0;
};

/// The little-endian bytes of `number`.
template <class T>
std::string_view bytes_in(const T& number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

}  // namespace nybble
