#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

namespace nybble {

/// A whole file mapped read-only. Copies share the mapping, which lasts as long as any of them.
class MappedFile {
 public:
  /// @throws IoError unless it is a readable regular file, and FormatError if it is empty. Both
  /// name the path.
  explicit MappedFile(const std::filesystem::path& path);

  /// Stands in for a file with the caller's `bytes`, which must outlive it. Errors name `label`.
  MappedFile(const std::filesystem::path& label, std::string_view bytes);

  const std::filesystem::path& path() const;
  bool is_borrowed() const;
  /// The contents, which start on a page boundary unless they are borrowed.
  std::string_view bytes() const;
  std::int64_t size() const { return std::ssize(bytes()); }

 private:
  struct Mapping;

  std::shared_ptr<const Mapping> mapping_;
};

}  // namespace nybble
