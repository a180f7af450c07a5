#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace nybble::hub {

using Seconds = std::chrono::duration<double>;

/// Where the hub and its cache are, and how patient to be with it.
struct Settings {
  std::string endpoint = "https://huggingface.co";  ///< Without a final slash.
  std::filesystem::path cache;
  std::string token;
  std::string ca_file;
  std::string ca_folder;
  bool offline = false;

  /// How long the server may stay silent, when asked about a file and when sending one.
  Seconds lookup_timeout{10};
  Seconds download_timeout{30};
  /// How many tries in a row may bring nothing new. The pause between them doubles.
  int attempts = 4;
  Seconds first_pause{0.5};
};

/// Reads the variables that huggingface_hub reads, with the same meanings.
/// @throws IoError or ValueError naming the variable.
Settings settings_from_environment();

}  // namespace nybble::hub
