#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/stored_tensor.h"

// The ways in which other libraries store a quantized model in safetensors.
namespace nybble {

/// Replaces the codes and scales of each module among `tensors` with one quantized MODULE.weight,
/// and drops the scales of activations. Returns what the user should be told.
///
/// @throws FormatError for a setting in `folder` that cannot be honoured, and for tensors that do
/// not fit the settings.
std::vector<std::string> join_quantized_weights(const std::filesystem::path& folder,
                                                UnreadTensors& tensors);

/// Raises what `join_quantized_weights` would for the settings alone.
void check_quantization_settings(const std::filesystem::path& folder);

}  // namespace nybble
