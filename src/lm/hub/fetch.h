#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

#include "lm/hub/names.h"
#include "lm/hub/settings.h"
#include "nybble/progress.h"

namespace nybble::hub {

/// Is shown a folder that has a model's settings, and may throw to spare the download of its
/// weights.
using SettingsCheck = std::function<void(const std::filesystem::path&)>;

/// `fetch_model`, with a check.
std::filesystem::path fetch(std::string_view source, const ProgressCallback& progress,
                            const SettingsCheck& check);

/// The cache's folder for the model named "owner/model", with every file that the runner reads.
std::filesystem::path fetch_snapshot(std::string_view model, const Settings& settings,
                                     const ProgressCallback& progress = {},
                                     const SettingsCheck& check = {});

/// The cache's copy of the GGUF file that `name` chooses: the first part, if it has several.
std::filesystem::path fetch_gguf(const HubName& name, const Settings& settings,
                                 const ProgressCallback& progress = {});

}  // namespace nybble::hub
