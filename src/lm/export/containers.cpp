#include "lm/export/containers.h"

#include "core/message.h"
#include "formats/format_spec.h"
#include "lm/mix.h"
#include "lm/models/architectures.h"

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

}  // namespace

std::optional<Index> gguf_row_multiple(Format format) {
  if (format.spec().family == Family::kGguf) return format.row_multiple();
  if (format.spec().family == Family::kNvfp4) return 64;
  if (format.name() == "mxfp4") return 32;
  return std::nullopt;
}

std::optional<std::string> why_not_gguf(const Outline& model, std::string_view format) {
  const Config& config = model.checkpoint.config;
  const GgufTraits& family = find_architecture(config).gguf;
  if (family.name.empty()) return message("GGUF has no ", model.info.architecture, " models");
  const WeightType type = main_type(format);
  const auto* quantized = std::get_if<Format>(&type);
  if (quantized == nullptr) return std::nullopt;
  if (!gguf_row_multiple(*quantized)) return message("GGUF has no type for ", format);
  if (quantized->spec().family == Family::kNvfp4 &&
      (!family.applies_tensor_scales || config.flag("mlp_bias", false))) {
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
  if (model.network->has_conv1d()) return "compressed-tensors does not take GPT-2's layers";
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
