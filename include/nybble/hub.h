#pragma once

#include <filesystem>
#include <string_view>

#include "nybble/error.h"
#include "nybble/progress.h"

namespace nybble {

/// The hub answered, but does not serve the model: it is missing, private or gated.
class ModelNotFound : public IoError {
 public:
  using IoError::IoError;
};

/// The hub cannot be reached, and the model is not in the cache.
class HubUnreachable : public IoError {
 public:
  using IoError::IoError;
};

/// The local path of a model. `source` is a folder or a file, which is returned as it is, or a
/// Hugging Face name, whose files are downloaded unless the cache has them. "owner/model" gives a
/// folder. "owner/model/file.gguf" and "owner/model:Q4_K_M" give a GGUF file, or the first part of
/// a split one, with the others beside it.
///
/// The cache is huggingface_hub's, and its variables apply: HF_HOME, HF_HUB_CACHE, HF_TOKEN,
/// HF_ENDPOINT and HF_HUB_OFFLINE among them. A cached model is not checked for a newer version.
/// An interrupted download resumes, and is never taken for a whole one.
///
/// @throws ModelNotFound or HubUnreachable; IoError if `source` is neither a path nor a name, or
/// the cache cannot be written; Cancelled if `progress` returns false.
std::filesystem::path fetch_model(std::string_view source, const ProgressCallback& progress = {});

}  // namespace nybble
