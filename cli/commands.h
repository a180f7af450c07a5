#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "nybble/finetune.h"

namespace nybble::cli {

/// The options of every command that opens a model.
struct ModelArguments {
  std::string source;
  std::optional<std::string> format;
  std::optional<std::string> activations;
  std::string device = "cpu";
  std::string kv = "f16";
  int threads = 0;
  std::optional<std::int64_t> batch;
  std::optional<std::uint64_t> seed;
  std::optional<std::string> adapter;
};

/// Also sets the number of threads.
ModelOptions model_options(const ModelArguments& arguments);

/// Loads the model, with a progress bar, and prints its notices.
Model load_model(const ModelArguments& arguments);

/// The options of every command that generates text.
struct SamplingArguments {
  GenerateOptions options;
  std::vector<std::string> variables;  ///< Each is "name=value".
  bool no_think = false;

  /// `options`, with the variables and with the model's batch and seed.
  GenerateOptions resolve(const ModelArguments& model) const;
};

struct GenerateArguments {
  std::string prompt;
  SamplingArguments sampling;
};

struct ChatArguments {
  SamplingArguments sampling{.options = {.max_tokens = 2048}};
  std::optional<std::int64_t> context;
};

struct BenchArguments {
  std::int64_t prompt = 512;
  std::int64_t generate = 128;
  std::int64_t depth = 0;
  std::int64_t repeat = 5;
  bool profile = false;
};

/// The text that a model is measured on.
struct TextArguments {
  std::string path;
  std::optional<std::int64_t> context;
  std::optional<std::int64_t> max_tokens;
};

struct EvalArguments {
  TextArguments text;
  std::optional<std::string> against;
};

/// The options of every command that quantizes a model.
struct RoundingArguments {
  std::optional<std::string> calibrate;
  std::int64_t calibration_tokens = 65536;
  bool no_search = false;
  bool pure = false;
};

struct QuantizeArguments {
  std::string output;
  std::optional<double> bits;
  bool force = false;
  RoundingArguments rounding;
};

struct CompareArguments {
  TextArguments text;
  std::optional<std::string> formats;  ///< Separated by commas.
  std::optional<std::string> plot;
  bool force = false;
  RoundingArguments rounding;
};

struct FinetuneArguments {
  std::string data;
  std::string output;
  std::optional<std::string> targets;  ///< Separated by commas.
  FinetuneOptions options;
};

// Each prints its result to standard output: one JSON object if `json`, and text if not.

void generate(const ModelArguments& model_arguments, const GenerateArguments& arguments, bool json);
void chat(const ModelArguments& model_arguments, const ChatArguments& arguments, bool json);
void bench(const ModelArguments& model_arguments, const BenchArguments& arguments, bool json);
void eval(const ModelArguments& model_arguments, const EvalArguments& arguments, bool json);
void quantize(const ModelArguments& model_arguments, const QuantizeArguments& arguments, bool json);
void compare(const ModelArguments& model_arguments, const CompareArguments& arguments, bool json);
void finetune(const ModelArguments& model_arguments, const FinetuneArguments& arguments, bool json);
void inspect_file(const std::string& path, bool json);
void list_devices(bool json);
void list_formats(bool json);

}  // namespace nybble::cli
