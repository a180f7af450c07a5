#pragma once

#include <filesystem>
#include <string_view>

namespace nybble {

/// Swaps them in one step, so that a kill leaves neither missing. Not every file system can.
bool exchange_folders(const std::filesystem::path& a, const std::filesystem::path& b);

/// @throws IoError if `path` has ".." after what is no folder. Such a path seems free, and yet
/// tidying it, or making its parents, leads to a folder that may be in use.
void reject_detour(const std::filesystem::path& path);

/// A folder that is filled under a temporary name beside its target, and takes the target's place
/// on `commit`. Without that it leaves nothing. Every failure is an IoError that names the path.
class AtomicFolder {
 public:
  explicit AtomicFolder(const std::filesystem::path& path);
  AtomicFolder(const AtomicFolder&) = delete;
  AtomicFolder& operator=(const AtomicFolder&) = delete;
  ~AtomicFolder();

  /// Where to write one of its files, until `commit`.
  std::filesystem::path place_of(std::string_view name) const { return temporary_ / name; }
  void write(std::string_view name, std::string_view contents) const;

  /// Deletes whatever a folder at the target held.
  void commit();

 private:
  [[noreturn]] void fail(std::string_view action, std::error_code error) const;

  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
};

}  // namespace nybble
