#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nybble/evaluate.h"

// docs/quantizing.md describes the methods.
namespace nybble {

/// How a model's matrices are rounded.
struct RoundingOptions {
  /// Text like that which the model will read. Each matrix is then rounded so as to keep its
  /// products with such inputs (GPTQ).
  std::optional<TextSource> calibrate;
  /// Reads no more of it than this.
  std::int64_t calibration_tokens = 65536;
  /// Tries several scales for each block. Otherwise, and without calibration, each format has its
  /// origin's rule.
  bool search = true;
  /// Gives every matrix the format. Otherwise the output matrix and some others get more bits.
  bool pure = false;
  /// Where the model runs while it is calibrated or measured.
  Device device;
  std::uint64_t seed = 0;
};

struct QuantizeModelOptions {
  /// One of `model_formats`. Give this or `bits`.
  std::optional<std::string> format;
  /// A budget, in bits for each parameter. Each matrix gets the format that serves the whole best.
  std::optional<double> bits;
  RoundingOptions rounding;
  /// A folder with a LoRA adapter, which is merged into the weights before they are rounded.
  std::optional<std::filesystem::path> adapter;
  /// Replaces an output that exists.
  bool overwrite = false;
  NoticeCallback on_notice;
  ProgressCallback progress;
};

struct QuantizedTensorInfo {
  std::string name;
  Shape shape;
  std::string format;
  std::int64_t bytes = 0;
  /// The share of the KL divergence that this tensor is estimated to cause, in nats a token.
  std::optional<double> kl_divergence;
};

struct QuantizedModelInfo {
  std::int64_t bytes = 0;      ///< Of the output, with its tokenizer and settings.
  double bits_per_weight = 0;  ///< Of its tensors.
  std::vector<QuantizedTensorInfo> tensors;
  std::vector<std::string> notices;
  /// The share of an adapter's change to the weights that is left after rounding: near 1 if all is.
  std::optional<double> adapter_survival;
};

/// Writes the model `source` in another format: as GGUF if `output` ends in ".gguf", and otherwise
/// as a folder. The output appears whole or not at all.
///
/// @throws ValueError for a budget that cannot be met, naming the least that can; FormatError if
/// the output cannot hold the model or format; IoError; Cancelled.
QuantizedModelInfo quantize_model(std::string_view source, const std::filesystem::path& output,
                                  const QuantizeModelOptions& options);

struct CompareOptions {
  /// Each is one of `model_formats`, or a budget of bits such as "4.5", or several with commas
  /// between. If there are none, common formats are compared.
  std::vector<std::string> formats;
  RoundingOptions rounding;
  /// As in EvaluateOptions.
  std::optional<std::int64_t> context;
  std::int64_t max_tokens = 16384;
  std::optional<std::int64_t> batch;
  /// As in ModelOptions, for the quantized models.
  std::optional<Activations> activations;
  DType kv = DType::kFloat16;
  /// As in QuantizeModelOptions. The reference has it too.
  std::optional<std::filesystem::path> adapter;
  /// A file for `Comparison::svg`, and whether to replace it.
  std::optional<std::filesystem::path> plot;
  bool overwrite = false;
  NoticeCallback on_notice;
  ProgressCallback progress;
};

struct ComparedFormat {
  std::string format;
  std::int64_t bytes = 0;  ///< Of the tensors.
  double bits_per_weight = 0;
  /// Against the model as it is stored.
  Evaluation evaluation;
  double prompt_tokens_per_second = 0;
  double generate_tokens_per_second = 0;
  /// The few that are estimated to cause the most divergence, worst first.
  std::vector<QuantizedTensorInfo> worst_tensors;
};

struct Comparison {
  std::string model;
  bool is_calibrated = false;
  /// The first is the model as it is stored.
  std::vector<ComparedFormat> rows;

  /// A plot of size against KL divergence.
  std::string svg() const;
};

/// Measures on `text` what `quantize_model` would write in each format: to GGUF where that holds
/// the format, and otherwise to a folder. No model is written.
Comparison compare_formats(std::string_view source, const TextSource& text,
                           const CompareOptions& options = {});

}  // namespace nybble
