#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "lm/network.h"
#include "lm/stored_weight.h"

namespace nybble {

/// A model that has been checked, but whose matrices are still in its files.
struct Outline {
  /// @throws IoError or FormatError, as `Model::load` does.
  explicit Outline(const std::filesystem::path& model_path, Device on = {});

  const StoredWeight& weight(const std::string& name) const;

  Device device;
  Checkpoint checkpoint;
  std::filesystem::path path;  ///< The folder, or a GGUF file.
  ModelInfo info;
  /// Every tensor that the network uses, in the order in which it asked for them.
  std::vector<StoredWeight> weights;
  /// It runs only under an Interceptor that supplies the matrices.
  std::unique_ptr<Network> network;
};

}  // namespace nybble
