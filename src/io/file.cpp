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
  const int flags = mode == Mode::kRead ? O_RDONLY : O_WRONLY | O_CREAT | O_APPEND;
  // Without O_NONBLOCK, opening a FIFO would wait for its other end.
  descriptor_ = open(path_.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666);
  if (descriptor_ < 0) fail("open");

  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    const char* found = S_ISDIR(status.st_mode) ? "a directory" : "a pipe or a device";
    throw IoError(message(path_.string(), ": is ", found, "; expected a regular file"));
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

void File::fail(std::string_view action) const {
  const std::string cause = std::generic_category().message(errno);
  throw IoError(message(path_.string(), ": cannot ", action, ": ", cause));
}

bool is_writable(const std::filesystem::path& path) { return access(path.c_str(), W_OK) == 0; }

}  // namespace nybble
