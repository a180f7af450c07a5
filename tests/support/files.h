#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace nybble::testing {

/// The path of a file under tests/data.
std::filesystem::path data_path(std::string_view name);

std::string read_bytes(const std::filesystem::path& path);

/// A fresh folder that is removed, with all it holds, at the end of the scope.
class TempFolder {
 public:
  TempFolder();
  ~TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

  /// Creates or replaces the file `name`, and returns its path.
  std::filesystem::path write(std::string_view name, std::string_view contents) const;

 private:
  std::filesystem::path path_;
};

}  // namespace nybble::testing
