#include "io/gguf_types.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/ascii.h"
#include "core/message.h"
#include "formats/format_spec.h"
#include "formats/gguf/codec.h"

namespace nybble {
namespace {

// The gaps are types that ggml has withdrawn.
constexpr struct {
  std::uint32_t id;
  std::string_view name;
  Index block_size;
  Index block_bytes;
} kLayouts[] = {
    {0, "F32", 1, 4},         {1, "F16", 1, 2},         {2, "Q4_0", 32, 18},
    {3, "Q4_1", 32, 20},      {6, "Q5_0", 32, 22},      {7, "Q5_1", 32, 24},
    {8, "Q8_0", 32, 34},      {9, "Q8_1", 32, 36},      {10, "Q2_K", 256, 84},
    {11, "Q3_K", 256, 110},   {12, "Q4_K", 256, 144},   {13, "Q5_K", 256, 176},
    {14, "Q6_K", 256, 210},   {15, "Q8_K", 256, 292},   {16, "IQ2_XXS", 256, 66},
    {17, "IQ2_XS", 256, 74},  {18, "IQ3_XXS", 256, 98}, {19, "IQ1_S", 256, 50},
    {20, "IQ4_NL", 32, 18},   {21, "IQ3_S", 256, 110},  {22, "IQ2_S", 256, 82},
    {23, "IQ4_XS", 256, 136}, {24, "I8", 1, 1},         {25, "I16", 1, 2},
    {26, "I32", 1, 4},        {27, "I64", 1, 8},        {28, "F64", 1, 8},
    {29, "IQ1_M", 256, 56},   {30, "BF16", 1, 2},       {34, "TQ1_0", 256, 54},
    {35, "TQ2_0", 256, 66},   {39, "MXFP4", 32, 17},    {40, "NVFP4", 64, 36},
    {41, "Q1_0", 128, 18},    {42, "Q2_0", 64, 18},     {43, "F8_E4M3", 1, 1},
};

constexpr std::pair<std::uint32_t, DType> kPlainTypes[] = {
    {0, DType::kFloat32}, {1, DType::kFloat16}, {24, DType::kInt8},    {25, DType::kInt16},
    {26, DType::kInt32},  {27, DType::kInt64},  {28, DType::kFloat64}, {30, DType::kBFloat16},
};

constexpr std::uint32_t kMxfp4Id = 39;
constexpr std::uint32_t kNvfp4Id = 40;

std::optional<std::uint32_t> id_of(Format format) {
  const FormatSpec& spec = format.spec();
  if (spec.family == Family::kGguf) return spec.codec->type;
  if (spec.family == Family::kMx && spec.element == Element::kE2M1) return kMxfp4Id;
  if (spec.family == Family::kNvfp4) return kNvfp4Id;
  return std::nullopt;
}

std::vector<GgufType> make_types() {
  const std::vector<Format> all_formats = formats();
  std::vector<GgufType> types;
  for (const auto& layout : kLayouts) {
    GgufType type{layout.id, layout.name, layout.block_size, layout.block_bytes};
    for (const auto& [id, dtype] : kPlainTypes) {
      if (id == type.id) type.dtype = dtype;
    }
    for (const Format format : all_formats) {
      if (id_of(format) != type.id || format.block().rows != 1) continue;
      type.dtype = DType::kFloat32;
      type.format = format;
    }
    types.push_back(type);
  }
  return types;
}

const std::vector<GgufType>& all_types() {
  static const std::vector<GgufType> kTypes = make_types();
  return kTypes;
}

}  // namespace

std::optional<GgufType> find_gguf_type(std::uint32_t id) {
  const auto found = std::ranges::find(all_types(), id, &GgufType::id);
  return found == all_types().end() ? std::nullopt : std::optional(*found);
}

std::optional<GgufType> find_gguf_type(DType dtype, std::optional<Format> format) {
  for (const GgufType& type : all_types()) {
    if (format ? id_of(*format) == type.id : !type.format && type.dtype == dtype) return type;
  }
  return std::nullopt;
}

std::string gguf_type_name(std::uint32_t id) {
  const std::optional<GgufType> type = find_gguf_type(id);
  return type ? std::string(type->name) : message("number ", id);
}

std::string supported_gguf_types() {
  std::vector<GgufType> types = all_types();
  std::erase_if(types, [](const GgufType& type) { return !type.dtype; });
  return join_names(types, [](const GgufType& type) { return type.name; });
}

}  // namespace nybble
