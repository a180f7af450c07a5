#pragma once

#include <filesystem>
#include <string_view>

#include "lm/hub/settings.h"
#include "nybble/progress.h"

namespace nybble::hub {

/// The cache's folder for the model named "owner/model", with every file that the runner reads.
std::filesystem::path fetch_snapshot(std::string_view model, const Settings& settings,
                                     const ProgressCallback& progress = {});

}  // namespace nybble::hub
