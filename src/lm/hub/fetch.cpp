#include "lm/hub/fetch.h"

#include <algorithm>
#include <string>
#include <system_error>
#include <vector>

#include "core/message.h"
#include "io/shard_index.h"
#include "lm/hub/downloader.h"
#include "lm/hub/model_cache.h"
#include "lm/hub/names.h"
#include "nybble/hub.h"

namespace nybble {
namespace hub {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kConfigFile = "config.json";
constexpr std::string_view kOptionalFiles[] = {
    "tokenizer_config.json", "special_tokens_map.json", "generation_config.json",
    "chat_template.jinja",   kShardIndexFile,
};

std::vector<std::string> required_files(const ModelCache& cache, std::string_view commit) {
  std::vector<std::string> files = {std::string(kConfigFile), "tokenizer.json"};
  if (!cache.has(commit, kShardIndexFile)) {
    files.emplace_back(kWeightsFile);
    return files;
  }
  for (const auto& [shard, tensors] : read_shard_index(cache.snapshot(commit) / kShardIndexFile)) {
    files.push_back(shard);
  }
  return files;
}

bool has_required_files(const ModelCache& cache, std::string_view commit) {
  return std::ranges::all_of(required_files(cache, commit),
                             [&](const std::string& file) { return cache.has(commit, file); });
}

// False where another program filled the snapshot, and never asked for one of them.
bool knows_optional_files(const ModelCache& cache, std::string_view commit) {
  return std::ranges::all_of(kOptionalFiles, [&](std::string_view file) {
    return cache.has(commit, file) || cache.is_known_absent(commit, file);
  });
}

// The optional files come first. An interrupted run then leaves a required one missing, and is not
// mistaken for a model that has no chat template.
void fill_snapshot(Downloader& downloader, const ModelCache& cache, std::string_view model,
                   std::string_view commit) {
  for (const std::string_view file : kOptionalFiles) {
    if (cache.is_known_absent(commit, file)) continue;
    if (!downloader.fetch(commit, file)) cache.mark_absent(commit, file);
  }
  for (const std::string& file : required_files(cache, commit)) {
    if (!downloader.fetch(commit, file)) {
      throw ModelNotFound(
          message(model, ": the hub has no ", file,
                  " for it; a model needs config.json, tokenizer.json and safetensors weights"));
    }
  }
}

fs::path find_or_download(std::string_view model, const Settings& settings,
                          const ProgressCallback& progress) {
  const ModelCache cache(settings.cache, model);
  const std::optional<std::string> cached = cache.main_commit();
  if (cached && has_required_files(cache, *cached)) {
    if (!settings.offline && !knows_optional_files(cache, *cached)) {
      Downloader downloader(settings, model, progress);
      const bool can_add = is_writable(cache.snapshot(*cached));
      if (can_add && downloader.is_served(*cached, kConfigFile))
        fill_snapshot(downloader, cache, model, *cached);
    }
    return cache.snapshot(*cached);
  }
  if (settings.offline) throw HubUnreachable("HF_HUB_OFFLINE is set");

  Downloader downloader(settings, model, progress);
  const std::optional<std::string> commit = downloader.find_main_commit(kConfigFile);
  if (!commit) {
    throw ModelNotFound(message(model, ": no such folder, and ", origin_of(settings.endpoint),
                                " has no model of that name with a ", kConfigFile));
  }
  fill_snapshot(downloader, cache, model, *commit);
  cache.set_main_commit(*commit);
  return cache.snapshot(*commit);
}

}  // namespace

fs::path fetch_snapshot(std::string_view model, const Settings& settings,
                        const ProgressCallback& progress) {
  try {
    return find_or_download(model, settings, progress);
  } catch (const HubUnreachable& error) {
    throw HubUnreachable(message(model, ": not complete in ", settings.cache.string(),
                                 ", and cannot be downloaded: ", error.what()));
  } catch (const fs::filesystem_error& error) {
    throw IoError(message(model, ": cannot use the cache at ", error.path1().string(), ": ",
                          error.code().message(), "; set HF_HOME to a folder that you can write"));
  }
}

}  // namespace hub

std::filesystem::path fetch_model(std::string_view source, const ProgressCallback& progress) {
  std::error_code error;
  if (std::filesystem::exists(source, error)) return source;
  if (!hub::is_model_name(source)) {
    throw IoError(message("'", source, "': ", error ? error.message() : "no such file or folder",
                          ", and not a Hugging Face name of the form owner/model"));
  }
  return hub::fetch_snapshot(source, hub::settings_from_environment(), progress);
}

}  // namespace nybble
