#include "lm/export/containers.h"

#include <algorithm>

#include "core/message.h"
#include "formats/format_spec.h"
#include "lm/mix.h"

namespace nybble {
namespace {

using Role = StoredWeight::Role;

std::optional<Index> compressed_tensors_row_multiple(Format format) {
  // Groups must be whole, and integers fill 32-bit words.
  constexpr std::pair<std::string_view, Index> kMultiples[] = {
      {"fp8_e4m3", 1},  {"fp8_block", 128}, {"fp8_block2d", 1}, {"mxfp8", 32},
      {"mxfp4", 32},    {"nvfp4", 16},      {"nvfp4_2d", 16},   {"int8", 4},
      {"int8_g64", 64}, {"int8_g128", 128}, {"int8_g256", 256}, {"int4", 8}};
  for (const auto& [name, multiple] : kMultiples) {
    if (format.name() == name) return multiple;
  }
  return std::nullopt;
}

// In other models, llama.cpp leaves some of NVFP4's tensor scales out, or scales a bias too.
bool gets_tensor_scales(const Outline& model) {
  constexpr std::string_view kFamilies[] = {"llama", "mistral", "ministral", "qwen3"};
  return std::ranges::count(kFamilies, model.info.architecture) > 0 &&
         !model.checkpoint.config.flag("mlp_bias", false);
}

}  // namespace

std::optional<Index> gguf_row_multiple(Format format) {
  if (format.spec().family == Family::kGguf) return format.row_multiple();
  if (format.spec().family == Family::kNvfp4) return 64;
  if (format.name() == "mxfp4") return 32;
  return std::nullopt;
}

std::optional<std::string> why_not_gguf(const Outline& model, std::string_view format) {
  const WeightType type = main_type(format);
  const auto* quantized = std::get_if<Format>(&type);
  if (quantized == nullptr) return std::nullopt;
  if (!gguf_row_multiple(*quantized)) return message("GGUF has no type for ", format);
  if (quantized->spec().family == Family::kNvfp4 && !gets_tensor_scales(model)) {
    return message("llama.cpp would misread the tensor scales of ", format, " in this ",
                   model.info.architecture, " model");
  }
  return std::nullopt;
}

std::optional<std::string> why_not_compressed_tensors(const Outline& model,
                                                      std::string_view format) {
  const WeightType type = main_type(format);
  const auto* quantized = std::get_if<Format>(&type);
  const auto multiple =
      quantized != nullptr ? compressed_tensors_row_multiple(*quantized) : std::nullopt;
  if (!multiple) return message("compressed-tensors has no layout for ", format);
  if (model.info.architecture == "gpt2") return "compressed-tensors does not take GPT-2's layers";
  for (const StoredWeight& weight : model.weights) {
    const bool is_of_layer = weight.role == Role::kMatrix || weight.role == Role::kExperts;
    if (is_of_layer && weight.shape.back() % *multiple != 0) {
      return message("compressed-tensors cannot hold rows of ", weight.shape.back(), " in ",
                     format);
    }
  }
  return std::nullopt;
}

}  // namespace nybble
