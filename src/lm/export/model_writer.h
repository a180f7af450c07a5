#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "lm/outline.h"

namespace nybble {

/// A model as it will be written.
struct ModelContents {
  /// Of the format or mix; empty for a mix that has no name.
  std::string label;
  std::function<WeightType(const StoredWeight&)> type_of;
  /// As `StoredWeight::read`, but of that type. It may be slow, and is called once for each weight.
  std::function<std::vector<Tensor>(const StoredWeight&)> make;
};

/// Keeps the weight that was made last, for all the arrays that come from it.
class LatestWeight {
 public:
  explicit LatestWeight(const ModelContents& contents) : contents_(&contents) {}

  const std::vector<Tensor>& operator()(const StoredWeight& weight) {
    if (&weight != weight_) {
      matrices_.clear();
      matrices_ = contents_->make(weight);
      weight_ = &weight;
    }
    return matrices_;
  }

 private:
  const ModelContents* contents_;
  const StoredWeight* weight_ = nullptr;
  std::vector<Tensor> matrices_;
};

/// Writes one model, a weight at a time. It appears whole or not at all.
class ModelWriter {
 public:
  ModelWriter() = default;
  ModelWriter(const ModelWriter&) = delete;
  ModelWriter& operator=(const ModelWriter&) = delete;
  virtual ~ModelWriter() = default;

  /// Returns the size of the output.
  /// @throws IoError; FormatError; Cancelled.
  virtual Index write(const ModelContents& contents, const ProgressCallback& progress) = 0;
};

struct WriterOptions {
  std::string name;  ///< What people call the model.
  bool overwrite = false;
  std::function<void(std::string_view)> notice;
};

/// Both refuse at once what is sure to fail: a place that cannot be written, an output that exists
/// unless `overwrite`, or a model that the container cannot describe. `model` must outlive them.
std::unique_ptr<ModelWriter> gguf_model_writer(const std::filesystem::path& path,
                                               const Outline& model, const WriterOptions& options);
std::unique_ptr<ModelWriter> folder_model_writer(const std::filesystem::path& path,
                                                 const Outline& model,
                                                 const WriterOptions& options);

/// @throws IoError if `path` is a file, or a folder that is not empty.
void check_vacant(const std::filesystem::path& path);

}  // namespace nybble
