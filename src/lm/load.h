#pragma once

#include <filesystem>
#include <string_view>

#include "lm/network.h"
#include "nybble/model.h"

namespace nybble {

/// As `fetch_model`, but refuses settings that nybble does not know before it downloads weights.
std::filesystem::path fetch_supported(std::string_view source, const ProgressCallback& progress);

/// Takes the tensors of `checkpoint`, which was opened at `path`, and fills `info`.
std::unique_ptr<Network> load_network(const std::filesystem::path& path, Checkpoint& checkpoint,
                                      const ModelOptions& options, ModelInfo& info,
                                      WeightSupplier supplier);

/// A `supplier` takes the place of `options.format`.
Model load_model(const std::filesystem::path& path, const ModelOptions& options,
                 WeightSupplier supplier = {});

}  // namespace nybble
