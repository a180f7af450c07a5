// Writes a model as llama.cpp reads it.

#include <algorithm>

#include "core/message.h"
#include "io/atomic_file.h"
#include "io/gguf_fp4.h"
#include "io/gguf_writer.h"
#include "io/json_file.h"
#include "lm/export/model_writer.h"
#include "lm/gguf_settings.h"
#include "nybble/ops/arrange.h"
#include "nybble/ops/shape.h"
#include "text/tokenizer_export.h"

namespace nybble {
namespace {

GgufType gguf_type_of(const WeightType& type) {
  const auto* format = std::get_if<Format>(&type);
  return (format != nullptr ? find_gguf_type(DType::kFloat32, *format)
                            : find_gguf_type(std::get<DType>(type), {}))
      .value();
}

// llama.cpp's number for the format or mix `label`, if it has one.
std::optional<std::uint32_t> gguf_file_type(std::string_view label) {
  constexpr std::pair<std::string_view, std::uint32_t> kFileTypes[] = {
      {"f32", 0},     {"f16", 1},     {"q4_0", 2},    {"q4_1", 3},    {"q8_0", 7},
      {"q5_0", 8},    {"q5_1", 9},    {"q2_k", 10},   {"q3_k_s", 11}, {"q3_k", 11},
      {"q3_k_m", 12}, {"q3_k_l", 13}, {"q4_k_s", 14}, {"q4_k", 14},   {"q4_k_m", 15},
      {"q5_k_s", 16}, {"q5_k", 16},   {"q5_k_m", 17}, {"q6_k", 18},   {"iq4_nl", 25},
      {"iq4_xs", 30}, {"bf16", 32},   {"mxfp4", 38},  {"nvfp4", 39},  {"nvfp4_2d", 39}};
  for (const auto& [name, number] : kFileTypes) {
    if (name == label) return number;
  }
  return std::nullopt;
}

// Experts that are stored apart have their number in their names, and GGUF stacks them.
std::string gguf_name_of(const StoredWeight& weight, const GgufDialect& dialect) {
  std::string name = dialect.gguf_name(weight.name()).value();
  if (constexpr std::string_view kFirst = ".0.weight"; name.ends_with(kFirst)) {
    name.replace(name.size() - kFirst.size(), kFirst.size(), "_exps.weight");
  }
  return name;
}

class GgufModelWriter final : public ModelWriter {
 public:
  GgufModelWriter(const std::filesystem::path& path, const Outline& model, WriterOptions options)
      : model_(&model), options_(std::move(options)), file_(path), settings_(model.checkpoint) {
    if (!options_.overwrite) check_vacant(path);
    tokenizer_ = text::gguf_tokenizer_metadata(model.path, model.info.vocabulary_size);
    std::ranges::for_each(settings_.notices, options_.notice);
  }

  Index write(const ModelContents& contents, const ProgressCallback& progress) override {
    LatestWeight latest(contents);
    std::vector<GgufArray> arrays;
    for (const StoredWeight& weight : model_->weights) {
      add(weight, gguf_type_of(contents.type_of(weight)), latest, arrays);
    }
    if (const std::optional<Tensor>& divisors = settings_.rope_divisors) {
      arrays.push_back({std::string(kRopeDivisors), gguf_type_of(DType::kFloat32),
                        divisors->shape(), [&] { return *divisors; }});
    }
    write_gguf_arrays(file_, arrays, metadata(contents.label), progress);
    if (!options_.overwrite) check_vacant(file_.path());
    file_.commit();
    return file_.position();
  }

 private:
  void add(const StoredWeight& weight, const GgufType& type, LatestWeight& latest,
           std::vector<GgufArray>& arrays) const {
    const std::string name = gguf_name_of(weight, *settings_.architecture->kind->gguf);
    const bool rotates =
        name.find(".attn_q.") != std::string::npos || name.find(".attn_k.") != std::string::npos;
    const std::optional<Index> head_size = rotates ? settings_.interleaved_head : std::nullopt;
    const auto make = [&weight, &latest, head_size] {
      std::vector<Tensor> data = latest(weight);
      std::ranges::transform(data, data.begin(), gguf_data);
      if (head_size) return interleave_halves(reshape(data[0], {weight.shape[0], -1}), *head_size);
      return data.size() == 1 ? data[0] : stack(data);
    };
    arrays.push_back({name, type, weight.shape, make});
    if (type.format == Format("nvfp4")) {
      arrays.push_back(
          {gguf_scale_name(name), gguf_type_of(DType::kFloat32), {1}, [&weight, &latest] {
             return latest(weight)[0].tensor_scale().value();
           }});
    }
  }

  GgufMetadata metadata(std::string_view label) const {
    constexpr std::uint32_t kQuantizationVersion = 2;
    GgufMetadata result = settings_.metadata;
    if (fits_json(options_.name)) result.emplace_back("general.name", options_.name);
    if (const auto number = gguf_file_type(label))
      result.emplace_back("general.file_type", *number);
    result.emplace_back("general.quantization_version", kQuantizationVersion);
    result.insert(result.end(), tokenizer_.begin(), tokenizer_.end());
    return result;
  }

  const Outline* model_;
  WriterOptions options_;
  AtomicFile file_;
  GgufSettings settings_;
  GgufMetadata tokenizer_;
};

}  // namespace

std::unique_ptr<ModelWriter> gguf_model_writer(const std::filesystem::path& path,
                                               const Outline& model, const WriterOptions& options) {
  return std::make_unique<GgufModelWriter>(path, model, options);
}

}  // namespace nybble
