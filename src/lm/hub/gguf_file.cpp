// Fetches a model that is one GGUF file, or the parts of one.

#include <algorithm>
#include <string>
#include <vector>

#include "io/gguf_split.h"
#include "lm/hub/downloader.h"
#include "lm/hub/failures.h"
#include "lm/hub/fetch.h"
#include "lm/hub/gguf_names.h"
#include "lm/hub/model_cache.h"

namespace nybble::hub {
namespace {

namespace fs = std::filesystem;

using Files = std::vector<std::string>;

Files tagged_models(const Files& files, std::string_view tag) {
  Files models = gguf_models(files);
  std::erase_if(models, [&](const std::string& file) { return !has_tag(file, tag); });
  return models;
}

// Any commit will do: a model's files may have been fetched months apart.
std::optional<fs::path> find_cached(const ModelCache& cache, const HubName& name) {
  for (const std::string& commit : cache.commits()) {
    const Files choices =
        name.tag.empty() ? Files{name.file} : tagged_models(cache.files(commit), name.tag);
    if (choices.size() != 1) continue;
    const Files parts = gguf_parts(choices.front());
    if (std::ranges::all_of(parts, [&](const auto& part) { return cache.has(commit, part); })) {
      return cache.snapshot(commit) / parts.front();
    }
  }
  return std::nullopt;
}

[[noreturn]] void reject_choice(std::string_view model, std::string_view cause,
                                const Files& choices) {
  throw ModelNotFound(
      message(model, ": ", cause, "; ",
              choices.empty() ? "check the name" : "there are " + how_to_choose(model, choices)));
}

std::string choose_by_tag(Downloader& downloader, const HubName& name) {
  const std::optional<Files> files = downloader.list();
  if (!files) {
    throw ModelNotFound(message(name.model, ": the hub does not list its files; check the name, ",
                                "or give the file's, as in ", name.model, "/FILE.gguf"));
  }
  const Files tagged = tagged_models(*files, name.tag);
  if (tagged.empty()) reject_choice(name.model, "no GGUF file is " + name.tag, gguf_models(*files));
  if (tagged.size() > 1) reject_choice(name.model, "several files are " + name.tag, tagged);
  return tagged.front();
}

fs::path find_or_download(const HubName& name, const Settings& settings,
                          const ProgressCallback& progress) {
  const ModelCache cache(settings.cache, name.model);
  if (std::optional<fs::path> cached = find_cached(cache, name)) return *cached;
  if (settings.offline) throw HubUnreachable("HF_HUB_OFFLINE is set");

  Downloader downloader(settings, name.model, progress);
  const Files parts = gguf_parts(name.tag.empty() ? name.file : choose_by_tag(downloader, name));
  const std::optional<std::string> commit = downloader.find_main_commit(parts.front());
  if (!commit) {
    reject_choice(name.model, parts.front() + " is neither here nor on the hub",
                  gguf_models(downloader.list().value_or(Files{})));
  }
  for (const std::string& part : parts) {
    if (!downloader.fetch(*commit, part)) {
      throw ModelNotFound(message(name.model, ": the hub lacks ", part, "; choose another file"));
    }
  }
  // Moving it would hide the files that the cache has of an older commit.
  if (!cache.main_commit()) cache.set_main_commit(*commit);
  return cache.snapshot(*commit) / parts.front();
}

}  // namespace

fs::path fetch_gguf(const HubName& name, const Settings& settings,
                    const ProgressCallback& progress) {
  const std::string whole = name.model + (name.tag.empty() ? "/" + name.file : ":" + name.tag);
  return explaining_failures(whole, settings,
                             [&] { return find_or_download(name, settings, progress); });
}

}  // namespace nybble::hub
