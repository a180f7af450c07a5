#include "io/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <string>
#include <system_error>
#include <tuple>

#include "io/file.h"

namespace nybble {

namespace fs = std::filesystem;

fs::path follow_links(fs::path path) {
  constexpr int kMaxLinks = 40;  // A longer chain is left for stat to report.
  for (int followed = 0; followed < kMaxLinks; ++followed) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

fs::path temporary_beside(const fs::path& target) {
  static std::atomic<unsigned> count = 0;
  // Not the target's name with an ending, which could be too long.
  return target.parent_path() /
         (".nybble-" + std::to_string(getpid()) + "-" + std::to_string(count++) + ".tmp");
}

void sync_folder(const fs::path& folder) {
  const int descriptor = open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

AtomicFile::AtomicFile(const fs::path& place, const fs::path& path)
    : Output(path), target_(follow_links(place)) {
  reject_nul_in_path(path);
  struct stat old{};
  if (stat(target_.c_str(), &old) != 0) {
    if (errno != ENOENT) fail("create");
    create_temporary(0666);
    return;
  }
  if (!S_ISREG(old.st_mode)) reject_irregular_file(path, S_ISDIR(old.st_mode));
  if (!is_writable(target_)) fail("replace");

  // Private until it has the old permissions. These calls fail only where the process may not give
  // a file away, or the file system has no permissions.
  create_temporary(0600);
  if (fchown(descriptor_, old.st_uid, old.st_gid) != 0) {
    std::ignore = fchown(descriptor_, geteuid(), old.st_gid);
  }
  fchmod(descriptor_, old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::create_temporary(unsigned permissions) {
  while (descriptor_ < 0) {
    temporary_ = temporary_beside(target_);
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
    if (descriptor_ < 0 && errno != EEXIST && errno != EINTR) fail("create");
  }
}

void AtomicFile::write_at(Index position, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), position);
    if (written < 0 && errno != EINTR) fail("write");
    if (written <= 0) continue;
    bytes.remove_prefix(static_cast<std::size_t>(written));
    position += written;
  }
}

void AtomicFile::sync() {
  if (fsync(descriptor_) != 0) fail("write");
}

void AtomicFile::commit() {
  const fs::path folder = target_.parent_path();  // Nothing may fail after the rename.
  sync();
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail("replace");
  temporary_.clear();
  sync_folder(folder);
}

void AtomicFile::fail(std::string_view action) const { fail_on_file(path(), action, errno); }

}  // namespace nybble
