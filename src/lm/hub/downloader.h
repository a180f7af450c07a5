#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"
#include "lm/hub/model_cache.h"
#include "lm/hub/remote_model.h"

namespace nybble::hub {

/// Brings one model's files from the hub into the cache. It retries, resumes, and takes turns with
/// other processes.
class Downloader {
 public:
  Downloader(const Settings& settings, std::string_view model, const ProgressCallback& progress);

  /// The commit of the main branch, if it has `file`.
  std::optional<std::string> find_main_commit(std::string_view file);

  /// The files of the main branch, if the hub lists them.
  std::optional<std::vector<std::string>> list();

  /// Whether the hub serves `file` right now. Asks only once.
  bool is_served(std::string_view commit, std::string_view file);

  /// Puts `file` in the commit's snapshot. Returns false if the commit has no such file.
  bool fetch(std::string_view commit, std::string_view file);

 private:
  template <class Attempt>
  auto with_retries(Attempt attempt);
  void pause(Seconds duration, std::string_view task) const;
  std::unique_ptr<File> lock_blob(const RemoteFile& file) const;
  void fetch_blob(const RemoteFile& file);

  Settings settings_;
  ModelCache cache_;
  RemoteModel remote_;
  const ProgressCallback& progress_;
  /// The most of the current file that any try has left on disk.
  std::int64_t furthest_ = 0;
};

}  // namespace nybble::hub
