#include "io/atomic_folder.h"

#include <fcntl.h>
#include <ftw.h>

#include <cstdio>

#include "core/message.h"
#include "io/atomic_file.h"
#include "io/file.h"
#include "nybble/error.h"

namespace nybble {

namespace fs = std::filesystem;

bool exchange_folders(const fs::path& a, const fs::path& b) {
#ifdef __APPLE__
  return renamex_np(a.c_str(), b.c_str(), RENAME_SWAP) == 0;
#else
  return renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0;
#endif
}

void reject_detour(const fs::path& path) {
  fs::path passed;
  for (const fs::path& part : path) {
    if (std::error_code error; part == ".." && !fs::is_directory(passed / part, error)) {
      fail_on_file(path, "create", error.value());
    }
    passed /= part;
  }
}

AtomicFolder::AtomicFolder(const fs::path& path) : path_(path) {
  reject_nul_in_path(path);
  reject_detour(path);
  std::error_code error;
  target_ = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) fail("create", error);
  target_ = follow_links(target_.has_filename() ? target_ : target_.parent_path());
  if (fs::exists(target_, error) && !fs::is_directory(target_, error)) {
    throw IoError(message(path.string(), ": is a file; expected a folder"));
  }
  if (fs::equivalent(target_, ".", error)) {
    throw IoError(message(path.string(), ": is the current folder, which cannot be replaced"));
  }
  for (bool is_new = false; !is_new;) {
    temporary_ = temporary_beside(target_);
    is_new = fs::create_directory(temporary_, error);
    if (error && error != std::errc::file_exists) fail("create", error);
  }
}

AtomicFolder::~AtomicFolder() {
  // Not fs::remove_all, which throws or aborts when memory has run out.
  constexpr int kOpenFolders = 8;
  const auto remove = [](const char* path, const struct stat* /*status*/, int /*kind*/,
                         FTW* /*place*/) {
    std::remove(path);
    return 0;
  };
  nftw(temporary_.c_str(), remove, kOpenFolders, FTW_DEPTH | FTW_PHYS);
}

void AtomicFolder::write(std::string_view name, std::string_view contents) const {
  AtomicFile file(place_of(name), path_ / name);
  file.write(contents);
  file.commit();
}

void AtomicFolder::commit() {
  const fs::path parent = target_.parent_path();  // Nothing may fail after the rename.
  std::error_code error;
  if (const fs::file_status old = fs::status(target_, error); fs::exists(old)) {
    fs::permissions(temporary_, old.permissions(), error);
  }
  fs::rename(temporary_, target_, error);
  const bool is_taken = error == std::errc::directory_not_empty || error == std::errc::file_exists;
  if (is_taken && exchange_folders(temporary_, target_)) {
    error.clear();
  } else if (is_taken) {
    const fs::path old = temporary_beside(target_);
    fs::rename(target_, old, error);
    if (error) fail("replace", error);
    fs::rename(temporary_, target_, error);
    std::error_code ignored;
    fs::rename(old, error ? target_ : temporary_, ignored);
  }
  if (error) fail("replace", error);
  sync_folder(parent);
}

void AtomicFolder::fail(std::string_view action, std::error_code error) const {
  fail_on_file(path_, action, error.value());
}

}  // namespace nybble
