#include "io/gguf_types.h"

#include <iterator>
#include <string_view>
#include <utility>
#include <vector>

#include "core/ascii.h"
#include "core/message.h"
#include "formats/format_spec.h"
#include "formats/gguf/codec.h"

namespace nybble {
namespace {

constexpr std::pair<std::uint32_t, DType> kPlainTypes[] = {
    {0, DType::kFloat32}, {1, DType::kFloat16}, {24, DType::kInt8},    {25, DType::kInt16},
    {26, DType::kInt32},  {27, DType::kInt64},  {28, DType::kFloat64}, {30, DType::kBFloat16},
};

// By type number. The gaps are types that ggml has withdrawn.
constexpr std::string_view kNames[] = {
    "F32",     "F16",   "Q4_0",   "Q4_1",  "",      "",       "Q5_0", "Q5_1",    "Q8_0",
    "Q8_1",    "Q2_K",  "Q3_K",   "Q4_K",  "Q5_K",  "Q6_K",   "Q8_K", "IQ2_XXS", "IQ2_XS",
    "IQ3_XXS", "IQ1_S", "IQ4_NL", "IQ3_S", "IQ2_S", "IQ4_XS", "I8",   "I16",     "I32",
    "I64",     "F64",   "IQ1_M",  "BF16",  "",      "",       "",     "TQ1_0",   "TQ2_0",
    "",        "",      "",       "MXFP4", "NVFP4",
};

}  // namespace

std::optional<GgufType> find_gguf_type(std::uint32_t id) {
  for (const auto& [plain_id, dtype] : kPlainTypes) {
    if (plain_id == id) return GgufType{dtype, std::nullopt, 1, itemsize(dtype)};
  }
  for (const Format format : formats()) {
    const FormatSpec& spec = format.spec();
    if (spec.codec != nullptr && spec.codec->type == id) {
      return GgufType{DType::kFloat32, format, spec.codec->values, spec.codec->bytes};
    }
  }
  return std::nullopt;
}

std::string gguf_type_name(std::uint32_t id) {
  const bool is_named = id < std::size(kNames) && !kNames[id].empty();
  return is_named ? std::string(kNames[id]) : message("number ", id);
}

std::string supported_gguf_types() {
  std::vector<std::uint32_t> ids;
  for (std::uint32_t id = 0; id < std::size(kNames); ++id) {
    if (find_gguf_type(id)) ids.push_back(id);
  }
  return join_names(ids, gguf_type_name);
}

}  // namespace nybble
