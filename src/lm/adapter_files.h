#pragma once

#include <filesystem>
#include <string_view>

#include "lm/adapter.h"

// Adapters in PEFT's layout.
namespace nybble {

/// The model that an adapter is for.
struct AdapterBase {
  const Network& network;
  std::string_view architecture;
  Device device;
  Interceptor* interceptor = nullptr;  ///< If the network needs one to run.
};

/// Values that tell one model from another of the same sizes. Quantizing barely moves them.
Tensor embedding_sample(const AdapterBase& base);

/// Whether PEFT would take the matrix `name` for one of its target_modules.
bool is_target(std::string_view name, std::string_view target);

/// Raises what `read_adapter` would for the settings alone.
void check_adapter_settings(const std::filesystem::path& folder);

/// @throws IoError; FormatError for a setting that cannot be honoured, or an adapter of another
/// model.
Adapter read_adapter(const std::filesystem::path& folder, const AdapterBase& base);

/// Each file appears whole or not at all. `base_name` is what people call the model.
void write_adapter(const std::filesystem::path& folder, const Adapter& adapter,
                   const AdapterBase& base, std::string_view base_name);

inline constexpr std::string_view kAdapterSettingsFile = "adapter_config.json";
inline constexpr std::string_view kAdapterWeightsFile = "adapter_model.safetensors";

}  // namespace nybble
