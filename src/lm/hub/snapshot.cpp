// Fetches a model that is a folder of settings, a tokenizer and safetensors weights.

#include <algorithm>
#include <string>
#include <vector>

#include "io/shard_index.h"
#include "lm/hub/downloader.h"
#include "lm/hub/failures.h"
#include "lm/hub/fetch.h"
#include "lm/hub/gguf_names.h"
#include "lm/hub/model_cache.h"

namespace nybble::hub {
namespace {

namespace fs = std::filesystem;

using Files = std::vector<std::string>;

constexpr std::string_view kConfigFile = "config.json";
constexpr std::string_view kOptionalFiles[] = {
    "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
    "chat_template.jinja",   "chat_template.json",      "generation_config.json",
    "hf_quant_config.json",  kShardIndexFile,
};
// A model needs the first of these that it has, and with vocab.json also merges.txt.
constexpr std::string_view kTokenizerFiles[] = {"tokenizer.json", "tokenizer.model", "vocab.json"};

Files required_files(const ModelCache& cache, std::string_view commit) {
  const auto* tokenizer = std::ranges::find_if_not(
      kTokenizerFiles, [&](std::string_view file) { return cache.is_known_absent(commit, file); });
  if (tokenizer == std::end(kTokenizerFiles)) tokenizer = std::begin(kTokenizerFiles);
  Files files = {std::string(kConfigFile), std::string(*tokenizer)};
  if (*tokenizer == "vocab.json") files.emplace_back("merges.txt");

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

// What to do instead, judged by the files that the model does have. Empty if they do not tell.
std::string advice(Downloader& downloader, std::string_view model) {
  Files files;
  try {
    files = downloader.list().value_or(files);
  } catch (const IoError&) {
    return {};
  }
  if (const Files choices = gguf_models(files); !choices.empty()) {
    return "it has GGUF files: " + how_to_choose(model, choices);
  }
  const auto has = [&](std::string_view ending) {
    return std::ranges::any_of(files, [&](const auto& file) { return file.ends_with(ending); });
  };
  return has(".bin") && !has(".safetensors") ? std::string(kConvertPickles) : "";
}

[[noreturn]] void reject_model(Downloader& downloader, std::string_view model,
                               std::string_view cause, std::string_view general_advice) {
  const std::string particular = advice(downloader, model);
  if (!particular.empty()) throw ModelNotFound(message(model, ": ", particular));
  throw ModelNotFound(message(model, ": ", cause, "; ", general_advice,
                              ". To open a GGUF file, name it: ", model, "/FILE.gguf"));
}

// The optional files come first. An interrupted run then leaves a required one missing, and is not
// mistaken for a model that has no chat template.
void fill_snapshot(Downloader& downloader, const ModelCache& cache, std::string_view model,
                   std::string_view commit, const SettingsCheck& check) {
  const auto fetch_if_there = [&](std::string_view file) {
    if (cache.is_known_absent(commit, file)) return false;
    if (downloader.fetch(commit, file)) return true;
    cache.mark_absent(commit, file);
    return false;
  };
  for (const std::string_view file : kOptionalFiles) fetch_if_there(file);
  for (const std::string_view file : kTokenizerFiles) {
    if (fetch_if_there(file)) break;
  }
  for (const std::string& file : required_files(cache, commit)) {
    if (!downloader.fetch(commit, file)) {
      reject_model(downloader, model, message("the hub has no ", file, " for it"),
                   "a model needs config.json, a tokenizer and safetensors weights");
    }
    if (file == kConfigFile && check) check(cache.snapshot(commit));
  }
}

fs::path find_or_download(std::string_view model, const Settings& settings,
                          const ProgressCallback& progress, const SettingsCheck& check) {
  const ModelCache cache(settings.cache, model);
  const std::optional<std::string> cached = cache.main_commit();
  if (cached && has_required_files(cache, *cached)) {
    if (!settings.offline && !knows_optional_files(cache, *cached)) {
      Downloader downloader(settings, model, progress);
      const bool can_add = is_writable(cache.snapshot(*cached));
      if (can_add && downloader.is_served(*cached, kConfigFile))
        fill_snapshot(downloader, cache, model, *cached, {});
    }
    return cache.snapshot(*cached);
  }
  if (settings.offline) throw HubUnreachable("HF_HUB_OFFLINE is set");

  Downloader downloader(settings, model, progress);
  const std::optional<std::string> commit = downloader.find_main_commit(kConfigFile);
  if (!commit) {
    reject_model(downloader, model,
                 message("no such folder, and ", origin_of(settings.endpoint),
                         " has no model of that name with a ", kConfigFile),
                 "check the name");
  }
  fill_snapshot(downloader, cache, model, *commit, check);
  cache.set_main_commit(*commit);
  return cache.snapshot(*commit);
}

}  // namespace

fs::path fetch_snapshot(std::string_view model, const Settings& settings,
                        const ProgressCallback& progress, const SettingsCheck& check) {
  return explaining_failures(model, settings,
                             [&] { return find_or_download(model, settings, progress, check); });
}

}  // namespace nybble::hub
