#include "lm/export/containers.h"

#include <algorithm>

#include "core/message.h"
#include "formats/format_spec.h"
#include "lm/mix.h"

namespace nybble {

std::optional<Index> gguf_row_multiple(Format format) {
  if (format.spec().family == Family::kGguf) return format.row_multiple();
  if (format.spec().family == Family::kNvfp4) return 64;
  if (format.name() == "mxfp4") return 32;
  return std::nullopt;
}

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

std::optional<std::string> why_not_gguf(const Outline& model, std::string_view format) {
  const WeightType type = main_type(format);
  const auto* quantized = std::get_if<Format>(&type);
  if (quantized == nullptr) return std::nullopt;
  if (!gguf_row_multiple(*quantized)) return message("GGUF has no type for ", format);
  const bool has_experts =
      std::ranges::count(model.weights, StoredWeight::Role::kExperts, &StoredWeight::role) > 0;
  if (quantized->spec().family == Family::kNvfp4 &&
      (has_experts || model.info.architecture == "gpt2")) {
    return message("llama.cpp would ignore the tensor scales of ", format, " in a ",
                   model.info.architecture, " model");
  }
  return std::nullopt;
}

bool fits_compressed_tensors(const Outline& model, std::string_view format) {
  const WeightType type = main_type(format);
  const auto* quantized = std::get_if<Format>(&type);
  // It takes only torch's Linear layers, and GPT-2 has none.
  return quantized != nullptr && compressed_tensors_row_multiple(*quantized) &&
         model.info.architecture != "gpt2";
}

}  // namespace nybble
