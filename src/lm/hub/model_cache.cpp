#include "lm/hub/model_cache.h"

#include <algorithm>
#include <fstream>
#include <random>
#include <system_error>

#include "io/file.h"
#include "lm/hub/names.h"

namespace nybble::hub {
namespace {

namespace fs = std::filesystem;

std::string folder_name(std::string_view model) {
  std::string name(model);
  return "models--" + name.replace(name.find('/'), 1, "--");
}

// Has `create` make a file under a name of its own, then renames that to `path`.
template <class Create>
void publish(const fs::path& path, Create create) {
  const fs::path temporary = with_parents(path) += ".tmp" + std::to_string(std::random_device()());
  try {
    create(temporary);
    fs::rename(temporary, path);
  } catch (...) {
    std::error_code ignored;
    fs::remove(temporary, ignored);
    throw;
  }
}

}  // namespace

ModelCache::ModelCache(const fs::path& cache, std::string_view model)
    : folder_(cache / folder_name(model)) {}

fs::path ModelCache::snapshot(std::string_view commit) const {
  return folder_ / "snapshots" / commit;
}

fs::path ModelCache::blob(std::string_view etag) const { return folder_ / "blobs" / etag; }

// Not huggingface_hub's ETAG.incomplete: its parallel downloaders may leave holes in that file, so
// its length does not say where to resume.
fs::path ModelCache::partial_blob(std::string_view etag) const {
  return blob(etag) += ".nybble.incomplete";
}

fs::path ModelCache::lock(std::string_view etag) const {
  return (folder_.parent_path() / ".locks" / folder_.filename() / etag) += ".lock";
}

std::optional<std::string> ModelCache::main_commit() const {
  std::string commit;
  std::ifstream(folder_ / "refs" / "main") >> commit;
  if (!is_plain_name(commit)) return std::nullopt;
  return commit;
}

void ModelCache::set_main_commit(std::string_view commit) const {
  publish(folder_ / "refs" / "main",
          [&](const fs::path& path) { File(path, File::Mode::kAppend).append(commit); });
}

std::vector<std::string> ModelCache::commits() const {
  std::vector<std::string> commits;
  std::error_code none;
  for (const auto& entry : fs::directory_iterator(folder_ / "snapshots", none)) {
    if (entry.is_directory()) commits.push_back(entry.path().filename());
  }
  const std::optional<std::string> main = main_commit();
  std::ranges::sort(commits, {}, [&](const std::string& c) { return std::pair(c != main, c); });
  return commits;
}

std::vector<std::string> ModelCache::files(std::string_view commit) const {
  std::vector<std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(snapshot(commit))) {
    if (entry.is_regular_file()) files.push_back(entry.path().lexically_relative(snapshot(commit)));
  }
  return files;
}

bool ModelCache::has(std::string_view commit, std::string_view file) const {
  return fs::is_regular_file(snapshot(commit) / file);
}

void ModelCache::add(std::string_view commit, std::string_view file, std::string_view etag) const {
  const fs::path link = (snapshot(commit) / file).lexically_normal();
  const fs::path target = blob(etag).lexically_normal().lexically_relative(link.parent_path());
  publish(link, [&](const fs::path& path) {
    std::error_code no_links;  // As on exFAT and some network drives.
    fs::create_symlink(target, path, no_links);
    if (no_links) fs::copy_file(blob(etag), path);
  });
}

bool ModelCache::is_known_absent(std::string_view commit, std::string_view file) const {
  return fs::exists(folder_ / ".no_exist" / commit / file);
}

void ModelCache::mark_absent(std::string_view commit, std::string_view file) const {
  const File marker(with_parents(folder_ / ".no_exist" / commit / file), File::Mode::kAppend);
}

fs::path with_parents(fs::path path) {
  fs::create_directories(path.parent_path());
  return path;
}

}  // namespace nybble::hub
