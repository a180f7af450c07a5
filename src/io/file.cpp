#include "io/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "core/message.h"
#include "nybble/error.h"

namespace nybble {

File::File(std::filesystem::path path, Mode mode) : path_(std::move(path)) {
  reject_nul_in_path(path_);
  const int flags = mode == Mode::kRead ? O_RDONLY : O_WRONLY | O_CREAT | O_APPEND;
  // Without O_NONBLOCK, opening a FIFO would wait for its other end.
  descriptor_ = open(path_.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666);
  if (descriptor_ < 0) fail("open");

  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    reject_irregular_file(path_, S_ISDIR(status.st_mode));
  }
}

File::~File() { close(descriptor_); }

std::int64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail("measure");
  return status.st_size;
}

void File::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail("write");
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void File::clear() {
  if (ftruncate(descriptor_, 0) != 0) fail("truncate");
}

void File::sync() {
  if (fsync(descriptor_) != 0) fail("write");
}

bool File::try_lock() {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK && errno != EINTR) fail("lock");
  return false;
}

bool File::is_still_at_path() const {
  struct stat opened{};
  struct stat named{};
  return fstat(descriptor_, &opened) == 0 && stat(path_.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

void File::fail(std::string_view action) const { fail_on_file(path_, action, errno); }

bool is_writable(const std::filesystem::path& path) { return access(path.c_str(), W_OK) == 0; }

bool is_present(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::exists(std::filesystem::symlink_status(path, absent));
}

void reject_nul_in_path(const std::filesystem::path& path) {
  if (path.native().find('\0') != std::string::npos) {
    throw IoError(message(path.c_str(), ": the path goes on after a NUL character"));
  }
}

void reject_irregular_file(const std::filesystem::path& path, bool is_directory) {
  const char* found = is_directory ? "a directory" : "a pipe or a device";
  throw IoError(message(path.string(), ": is ", found, "; expected a regular file"));
}

void fail_on_file(const std::filesystem::path& path, std::string_view action, int error) {
  const std::string cause = std::generic_category().message(error);
  throw IoError(message(path.string(), ": cannot ", action, ": ", cause));
}

}  // namespace nybble
