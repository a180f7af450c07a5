#pragma once

#include <string>

#include <nlohmann/json_fwd.hpp>

#include "nybble/evaluate.h"

// What the commands that measure a model share.
namespace nybble::cli {

/// The file at `path`, or standard input for "-".
/// @throws IoError if there is none, so that this is known before a model is loaded.
TextSource existing_text(const std::string& path);

/// The most memory that this process has held.
std::int64_t peak_rss_bytes();

nlohmann::ordered_json to_json(const Evaluation& evaluation);

}  // namespace nybble::cli
