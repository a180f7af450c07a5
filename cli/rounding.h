#pragma once

#include <span>

#include <nlohmann/json_fwd.hpp>

#include "commands.h"
#include "nybble/quantize_model.h"

// What the commands that quantize a model share.
namespace nybble::cli {

/// Also sets the number of threads.
RoundingOptions rounding_options(const ModelArguments& model, const RoundingArguments& arguments);

nlohmann::ordered_json to_json(std::span<const QuantizedTensorInfo> tensors);

}  // namespace nybble::cli
