#pragma once

#include "nybble/operand.h"
#include "ops/checks.h"

// What the elementwise ops share: promotion, validation and dispatch.
namespace nybble {

/// The kinds of dtype, in the order of promotion.
enum class Kind : std::uint8_t { kBool, kInteger, kFloat, kComplex };

constexpr Kind kind_of(DType dtype) {
  if (is_complex(dtype)) return Kind::kComplex;
  if (is_floating(dtype)) return Kind::kFloat;
  return is_integer(dtype) ? Kind::kInteger : Kind::kBool;
}

/// The kinds that an op computes in. One that starts at floats turns lower kinds into float32.
struct Domain {
  Kind lowest;
  Kind highest;
};

inline constexpr Domain kAnyDType{Kind::kBool, Kind::kComplex};
inline constexpr Domain kOrdered{Kind::kBool, Kind::kFloat};
inline constexpr Domain kBits{Kind::kBool, Kind::kInteger};
inline constexpr Domain kNumbers{Kind::kInteger, Kind::kComplex};
inline constexpr Domain kRealNumbers{Kind::kInteger, Kind::kFloat};
inline constexpr Domain kIntegers{Kind::kInteger, Kind::kInteger};
inline constexpr Domain kFloats{Kind::kFloat, Kind::kComplex};
inline constexpr Domain kRealFloats{Kind::kFloat, Kind::kFloat};

/// The dtype in which `op` computes on operands that promote to `dtype`.
/// @throws DTypeError if there is none in `domain`.
DType dtype_within(std::string_view op, Domain domain, DType dtype);

/// The dtype of a real or imaginary part; `dtype` itself if it is real.
constexpr DType real_dtype(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}

inline DType widest_float(Device device) {
  return device.holds(DType::kFloat64) ? DType::kFloat64 : DType::kFloat32;
}

/// Whether `dtype` holds `value`, which only an integer dtype may fail to.
bool holds(DType dtype, const Scalar& value);

/// `operand` as a tensor of `dtype`; a number becomes one of rank 0 on `device`.
/// @throws ValueError, naming `op`, for a number that the dtype does not hold.
Tensor as_tensor(std::string_view op, const Operand& operand, DType dtype, Device device);

/// The device of whichever operand is a tensor.
Device device_of(const Operand& a, const Operand& b);

Tensor unary(const Op& op, primitive::UnaryOp kernel, Domain domain, const Tensor& x);
Tensor binary(const Op& op, primitive::BinaryOp kernel, Domain domain, const Operand& a,
              const Operand& b);

/// The rule of an op that is constant between its steps.
extern const Rule kZeroGradient;

}  // namespace nybble
