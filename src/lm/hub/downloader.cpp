#include "lm/hub/downloader.h"

#include <algorithm>
#include <system_error>
#include <thread>

#include "core/progress.h"

namespace nybble::hub {
namespace {

namespace fs = std::filesystem;

constexpr Seconds kPollInterval{0.1};

bool has_size(const fs::path& path, std::int64_t size) {
  std::error_code missing;
  return fs::file_size(path, missing) == static_cast<std::uintmax_t>(size);
}

}  // namespace

Downloader::Downloader(const Settings& settings, std::string_view model,
                       const ProgressCallback& progress)
    : settings_(settings),
      cache_(settings.cache, model),
      remote_(settings, model, progress),
      progress_(progress) {}

// A try that got further than any before it starts the count afresh, so a large file arrives
// however often its connection drops.
template <class Attempt>
auto Downloader::with_retries(Attempt attempt) {
  furthest_ = 0;
  for (int failures = 1;; ++failures) {
    const std::int64_t before = furthest_;
    try {
      return attempt();
    } catch (const TransientError&) {
      if (furthest_ > before) failures = 1;
      if (failures >= settings_.attempts) throw;
    }
    pause(settings_.first_pause * (1 << (failures - 1)), "Waiting for the hub");
  }
}

std::optional<std::string> Downloader::find_main_commit(std::string_view file) {
  const std::optional<RemoteFile> found =
      with_retries([&] { return remote_.look_up("main", file); });
  if (!found) return std::nullopt;
  return found->commit;
}

std::optional<std::vector<std::string>> Downloader::list() {
  return with_retries([&] { return remote_.list(); });
}

bool Downloader::is_served(std::string_view commit, std::string_view file) {
  try {
    return remote_.look_up(commit, file).has_value();
  } catch (const IoError&) {
    return false;
  }
}

bool Downloader::fetch(std::string_view commit, std::string_view file) {
  if (cache_.has(commit, file)) return true;
  // Each try looks the file up again, in case it has changed.
  return with_retries([&] {
    const std::optional<RemoteFile> found = remote_.look_up(commit, file);
    if (!found) return false;
    fetch_blob(*found);
    cache_.add(commit, file, found->etag);
    return true;
  });
}

void Downloader::pause(Seconds duration, std::string_view task) const {
  for (; duration > Seconds::zero(); duration -= kPollInterval) {
    report(progress_, {.task = task});
    std::this_thread::sleep_for(std::min(duration, kPollInterval));
  }
}

std::unique_ptr<File> Downloader::lock_blob(const RemoteFile& file) const {
  while (true) {
    auto lock = std::make_unique<File>(with_parents(cache_.lock(file.etag)), File::Mode::kAppend);
    // Python's filelock may delete the file as it lets go, and a deleted lock keeps no one out.
    if (lock->try_lock() && lock->is_still_at_path()) return lock;
    pause(kPollInterval, "Waiting for another download of " + file.name);
  }
}

void Downloader::fetch_blob(const RemoteFile& file) {
  const std::unique_ptr<File> lock = lock_blob(file);
  if (has_size(cache_.blob(file.etag), file.size)) return;

  const fs::path partial_path = with_parents(cache_.partial_blob(file.etag));
  File partial(partial_path, File::Mode::kAppend);
  try {
    remote_.download(file, partial);
  } catch (...) {
    furthest_ = std::max(furthest_, partial.size());
    if (partial.size() == 0) fs::remove(partial_path);
    throw;
  }
  partial.sync();  // Or a power cut could leave the final name on unwritten contents.
  fs::rename(partial_path, cache_.blob(file.etag));
}

}  // namespace nybble::hub
