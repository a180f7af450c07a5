#include "nybble/dtype.h"

#include <algorithm>
#include <array>
#include <ostream>

#include "core/ascii.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble {
namespace {

constexpr std::array<std::string_view, 12> kNames = {
    "bool",    "uint8",    "int8",    "int16",   "int32",     "int64",
    "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};

}  // namespace

std::string_view name(DType dtype) { return kNames.at(static_cast<std::size_t>(dtype)); }

DType parse_dtype(std::string_view name) {
  const std::string lower = to_lower(trim(name));
  if (const auto* found = std::ranges::find(kNames, lower); found != kNames.end()) {
    return static_cast<DType>(found - kNames.begin());
  }
  if (lower == "f32") return DType::kFloat32;
  if (lower == "f16") return DType::kFloat16;
  if (lower == "bf16") return DType::kBFloat16;
  throw DTypeError(message("unknown dtype '", name, "'; expected one of ",
                           join_names(kNames, [](std::string_view known) { return known; })));
}

DType promote_types(DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  // The enumerators are in order of promotion, but for three pairs where neither holds the other.
  if (low == DType::kUInt8 && high == DType::kInt8) return DType::kInt16;
  if (low == DType::kFloat16 && high == DType::kBFloat16) return DType::kFloat32;
  if (low == DType::kFloat64 && high == DType::kComplex64) return DType::kComplex128;
  return high;
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << name(dtype); }

}  // namespace nybble
