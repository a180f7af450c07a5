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

/// Even a broken link counts, so that opening it reports the real problem.
bool is_present(const std::filesystem::path& path);

/// @throws IoError if `path` has a NUL character. The system would take it for a shorter path.
void reject_nul_in_path(const std::filesystem::path& path);

/// Throws the IoError for something other than a regular file.
[[noreturn]] void reject_irregular_file(const std::filesystem::path& path, bool is_directory);

/// Throws the IoError "PATH: cannot ACTION: CAUSE". `error` is a value of `errno`.
[[noreturn]] void fail_on_file(const std::filesystem::path& path, std::string_view action,
                               int error);

}  // namespace nybble
