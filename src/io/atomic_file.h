#pragma once

#include <filesystem>
#include <string_view>

#include "io/output.h"

namespace nybble {

/// Unlike `canonical`, this also follows a link to something that is not there yet.
std::filesystem::path follow_links(std::filesystem::path path);

/// A hidden name in the folder of `target`, which this process has not given out before.
std::filesystem::path temporary_beside(const std::filesystem::path& target);

/// Makes a rename outlast a power cut. Not every file system can, and files are whole either way.
void sync_folder(const std::filesystem::path& folder);

/// A file that is written under a temporary name beside its target, and takes the target's place on
/// `commit`. Without that it leaves nothing. Every failure is an IoError that names the path.
class AtomicFile final : public Output {
 public:
  /// If `path` is a symbolic link, the target is what it leads to. A target that exists must be a
  /// writable regular file, and keeps its permissions.
  explicit AtomicFile(const std::filesystem::path& path) : AtomicFile(path, path) {}
  /// Errors call the file `path`, though for now it is at `place`.
  AtomicFile(const std::filesystem::path& place, const std::filesystem::path& path);
  ~AtomicFile() override;

  /// The slow part of `commit`, and the one in which a full disk may yet show.
  void sync();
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
