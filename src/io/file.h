#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace nybble {

/// An open regular file. Every failure is an IoError that names the path and the cause.
class File {
 public:
  enum class Mode : std::uint8_t {
    kRead,
    kAppend,  ///< Creates the file if it is missing.
  };

  File(std::filesystem::path path, Mode mode);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  int descriptor() const { return descriptor_; }
  std::int64_t size() const;

  void append(std::string_view bytes);
  /// Drops the contents.
  void clear();
  /// Waits until the contents are on the disk.
  void sync();

  /// Takes an exclusive advisory lock, unless it is held. Closing the file releases it.
  bool try_lock();
  /// Whether the path still leads to this file, which is not so once it is deleted or replaced.
  bool is_still_at_path() const;

  /// Throws the error that `errno` holds.
  [[noreturn]] void fail(std::string_view action) const;

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
};

/// Whether this process may write to the file or folder at `path`.
bool is_writable(const std::filesystem::path& path);

}  // namespace nybble
