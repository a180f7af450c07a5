#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "nybble/dtype.h"

namespace nybble {

/// The format's own limit, in bytes.
inline constexpr std::uint64_t kMaxSafetensorsHeader = 100'000'000;

struct SafetensorsType {
  std::string_view name;
  std::int64_t bits;
  std::optional<DType> dtype{};  ///< What the bytes are read as, if nybble can read them.
  std::string_view format{};     ///< Whose codes those are, if any's.
};

/// A dtype is written as the first row that has it.
inline constexpr SafetensorsType kSafetensorsTypes[] = {
    {"BOOL", 8, DType::kBool},
    {"U8", 8, DType::kUInt8},
    {"I8", 8, DType::kInt8},
    {"I16", 16, DType::kInt16},
    {"I32", 32, DType::kInt32},
    {"I64", 64, DType::kInt64},
    {"F16", 16, DType::kFloat16},
    {"BF16", 16, DType::kBFloat16},
    {"F32", 32, DType::kFloat32},
    {"F64", 64, DType::kFloat64},
    {"C64", 64, DType::kComplex64},
    {"F8_E4M3", 8, DType::kUInt8, "fp8_e4m3"},
    {"F8_E5M2", 8, DType::kUInt8, "fp8_e5m2"},
    {"F8_E8M0", 8, DType::kUInt8},
    {"U16", 16},
    {"U32", 32},
    {"U64", 64},
    {"F4", 4},
    {"F6_E2M3", 6},
    {"F6_E3M2", 6},
    {"F8_E4M3FNUZ", 8},
    {"F8_E5M2FNUZ", 8},
};

}  // namespace nybble
