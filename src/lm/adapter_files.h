#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "lm/adapter.h"

// Adapters in PEFT's layout.
namespace nybble {

inline constexpr std::string_view kAdapterWeightsFile = "adapter_model.safetensors";

/// The model that an adapter is for.
struct AdapterBase {
  const Network& network;
  Device device;
  Interceptor* interceptor = nullptr;  ///< If the network needs one to run.
};

/// What target_modules may call the matrix `name`: each ending of its module's path in whole words,
/// from the whole path down to the last word.
std::vector<std::string> target_names(std::string_view name);

/// Whether `target` is one of those.
bool is_target(std::string_view name, std::string_view target);

/// Raises what `read_adapter` would for the settings alone.
void check_adapter_settings(const std::filesystem::path& folder);

/// @throws IoError; FormatError for a setting that cannot be honoured, or an adapter of another
/// model.
Adapter read_adapter(const std::filesystem::path& folder, const AdapterBase& base);

/// A failure leaves the old adapter, and a kill never leaves the settings of one adapter with the
/// weights of another. `base_name` is what people call the model.
void write_adapter(const std::filesystem::path& folder, const Adapter& adapter,
                   const AdapterBase& base, std::string_view base_name);

}  // namespace nybble
