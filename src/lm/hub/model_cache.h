#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nybble::hub {

/// One model's folder in the cache, laid out as huggingface_hub lays it out:
///
///     models--OWNER--MODEL/blobs/ETAG               the contents of a whole file
///                          snapshots/COMMIT/FILE    a link to its blob
///                          .no_exist/COMMIT/FILE    says that the commit has no such file
///                          refs/main                the commit in use
///     .locks/models--OWNER--MODEL/ETAG.lock        held while that blob is downloaded
///
/// Every entry appears at once or not at all, so readers need no lock.
class ModelCache {
 public:
  ModelCache(const std::filesystem::path& cache, std::string_view model);

  std::filesystem::path snapshot(std::string_view commit) const;
  std::filesystem::path blob(std::string_view etag) const;
  std::filesystem::path partial_blob(std::string_view etag) const;
  std::filesystem::path lock(std::string_view etag) const;

  std::optional<std::string> main_commit() const;
  void set_main_commit(std::string_view commit) const;

  /// Those that have a snapshot, the main one first.
  std::vector<std::string> commits() const;
  std::vector<std::string> files(std::string_view commit) const;

  bool has(std::string_view commit, std::string_view file) const;
  void add(std::string_view commit, std::string_view file, std::string_view etag) const;

  bool is_known_absent(std::string_view commit, std::string_view file) const;
  void mark_absent(std::string_view commit, std::string_view file) const;

 private:
  std::filesystem::path folder_;
};

/// Creates the folders that lead to `path`, and returns it.
std::filesystem::path with_parents(std::filesystem::path path);

}  // namespace nybble::hub
