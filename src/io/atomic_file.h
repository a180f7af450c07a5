#pragma once

#include <filesystem>
#include <string_view>

#include "io/output.h"

namespace nybble {

/// A file that is written under a temporary name beside its target, and takes the target's place on
/// `commit`. Without that it leaves nothing. Every failure is an IoError that names the path.
class AtomicFile final : public Output {
 public:
  /// If `path` is a symbolic link, the target is what it leads to. A target that exists must be a
  /// writable regular file, and keeps its permissions.
  explicit AtomicFile(const std::filesystem::path& path);
  ~AtomicFile() override;

  void commit();

 private:
  void write_at(Index position, std::string_view bytes) override;
  void create_temporary(unsigned permissions);
  /// Throws the error that `errno` holds.
  [[noreturn]] void fail(std::string_view action) const;

  std::filesystem::path target_;
  std::filesystem::path temporary_;  ///< Empty once committed.
  int descriptor_ = -1;
};

}  // namespace nybble
