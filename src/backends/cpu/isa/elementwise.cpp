#include <cmath>
#include <limits>
#include <numbers>

#include "backends/cpu/isa/simd.h"

namespace nybble::cpu::NYBBLE_ISA {
namespace {

using primitive::BinaryOp;
using primitive::UnaryOp;

// `fast` in the lanes where `is_safe`, and `exact` of the others. xsimd's functions give up early
// at the ends of their range.
template <class T, class Exact>
Vector<T> patched(Vector<T> x, xsimd::batch_bool<T> is_safe, Vector<T> fast, const Exact& exact) {
  if (xsimd::all(is_safe)) [[likely]]
    return fast;
  T values[kLanesOf<T>];
  store(values, x);
  for (T& value : values) value = static_cast<T>(exact(double{value}));
  return xsimd::select(is_safe, fast, load(values));
}

template <class T>
auto within(Vector<T> x, T limit) {
  return xsimd::abs(x) < Vector<T>(limit);
}

template <class T>
constexpr T kSafeExponent = sizeof(T) == 4 ? 87 : 708;

template <class T>
Vector<T> exp(Vector<T> x) {
  const auto is_zero = x < Vector<T>(-T(1.25) * kSafeExponent<T>);  // Common, under a mask.
  return patched<T>(x, within(x, kSafeExponent<T>) | is_zero, xsimd::exp(x),
                    [](double v) { return std::exp(v); });
}

template <class T>
Vector<T> log(Vector<T> x) {
  const auto is_normal = (x >= Vector<T>(std::numeric_limits<T>::min())) &
                         (x <= Vector<T>(std::numeric_limits<T>::max()));
  return patched<T>(x, is_normal, xsimd::log(x), [](double v) { return std::log(v); });
}

template <class T>
Vector<T> gate(Vector<T> x, Vector<T> logit) {
  return x / (T(1) + xsimd::exp(-logit));
}

template <class T>
Vector<T> sigmoid(Vector<T> x) {
  // Far below zero, the sigmoid is the exponential itself.
  return patched<T>(x, x > Vector<T>(-kSafeExponent<T>), gate<T>(Vector<T>(1), x),
                    [](double v) { return std::exp(v); });
}

Floats gelu(Floats x) { return 0.5F * x * xsimd::erfc(x / -std::numbers::sqrt2_v<float>); }

// tanh's form, as a sigmoid: 1 + tanh(u) would cancel for negative u.
template <class T>
Vector<T> gelu_tanh(Vector<T> x) {
  return gate<T>(x, T(primitive::kGeluScale) * (x + T(primitive::kGeluCubic) * x * x * x));
}

template <class T, class Function>
Loop loop(Function /*function*/) {
  return [](const void* const* in, void* out, Index count) {
    const auto* first = static_cast<const T*>(in[0]);
    if constexpr (std::is_invocable_v<Function, Vector<T>>) {
      map(Function{}, static_cast<T*>(out), count, first);
    } else {
      map(Function{}, static_cast<T*>(out), count, first, static_cast<const T*>(in[1]));
    }
  };
}

template <class T>
Loop unary(UnaryOp op) {
  using V = Vector<T>;
  switch (op) {
    case UnaryOp::kNegative:
      return loop<T>([](V x) { return x ^ V(T(-0.0)); });
    case UnaryOp::kAbs:
      return loop<T>([](V x) { return xsimd::abs(x); });
    case UnaryOp::kSign:
      return loop<T>([](V x) {
        return xsimd::select(x > V(0), V(1), xsimd::select(x < V(0), V(-1), x + T(0)));
      });

#ifdef __AVX2__  // Where each is one instruction.
    case UnaryOp::kFloor:
      return loop<T>([](V x) { return xsimd::floor(x); });
    case UnaryOp::kCeil:
      return loop<T>([](V x) { return xsimd::ceil(x); });
    case UnaryOp::kTrunc:
      return loop<T>([](V x) { return xsimd::trunc(x); });
    case UnaryOp::kRound:
      return loop<T>([](V x) { return xsimd::nearbyint(x); });
#endif
    case UnaryOp::kSqrt:
      return loop<T>([](V x) { return xsimd::sqrt(x); });
    case UnaryOp::kRsqrt:
      return loop<T>([](V x) { return T(1) / xsimd::sqrt(x); });
    case UnaryOp::kExp:
      return loop<T>([](V x) { return exp<T>(x); });
    case UnaryOp::kExpm1:
      return loop<T>([](V x) {
        return patched<T>(x, within(x, kSafeExponent<T>), xsimd::expm1(x),
                          [](double v) { return std::expm1(v); });
      });
    case UnaryOp::kLog:
      return loop<T>([](V x) { return log<T>(x); });
    case UnaryOp::kLog1p:
      return loop<T>([](V x) {
        return patched<T>(x, (x > V(-1)) & (x < V(T(1e30))), xsimd::log1p(x),
                          [](double v) { return std::log1p(v); });
      });
    case UnaryOp::kTanh:
      return loop<T>([](V x) { return xsimd::tanh(x); });
    case UnaryOp::kErf:
      // xsimd's is ten ulps off in float64.
      return sizeof(T) == 4 ? loop<float>([](Floats x) { return xsimd::erf(x); }) : nullptr;
    case UnaryOp::kSigmoid:
      return loop<T>([](V x) { return sigmoid<T>(x); });
    case UnaryOp::kSilu:
      return loop<T>([](V x) { return gate<T>(x, x); });
    case UnaryOp::kGelu:
      return sizeof(T) == 4 ? loop<float>([](Floats x) { return gelu(x); }) : nullptr;
    case UnaryOp::kGeluTanh:
      return loop<T>([](V x) { return gelu_tanh<T>(x); });
    default:
      return nullptr;
  }
}

// Not for float64: xsimd picks its range reduction by all lanes, and RoPE's angles must not depend
// on the positions beside them.
Loop trigonometric(UnaryOp op) {
  constexpr float kReducible = 128;
  if (op == UnaryOp::kSin) {
    return loop<float>([](Floats x) {
      const auto near = within(x, kReducible);
      return patched<float>(x, near, xsimd::sin(xsimd::select(near, x, Floats(0))),
                            [](double v) { return std::sin(v); });
    });
  }
  return loop<float>([](Floats x) {
    const auto near = within(x, kReducible);
    return patched<float>(x, near, xsimd::cos(xsimd::select(near, x, Floats(0))),
                          [](double v) { return std::cos(v); });
  });
}

template <class T>
Loop binary(BinaryOp op) {
  using V = Vector<T>;
  switch (op) {
    case BinaryOp::kAdd:
      return loop<T>([](V a, V b) { return a + b; });
    case BinaryOp::kSubtract:
      return loop<T>([](V a, V b) { return a - b; });
    case BinaryOp::kMultiply:
      return loop<T>([](V a, V b) { return a * b; });
    case BinaryOp::kDivide:
      return loop<T>([](V a, V b) { return a / b; });
    case BinaryOp::kMaximum:
      return loop<T>([](V a, V b) { return xsimd::select((a > b) | xsimd::isnan(a), a, b); });
    case BinaryOp::kMinimum:
      return loop<T>([](V a, V b) { return xsimd::select((a < b) | xsimd::isnan(a), a, b); });
    case BinaryOp::kSwiglu:
      return loop<T>([](V a, V b) { return gate<T>(a, a) * b; });
    default:
      return nullptr;
  }
}

template <class Half>
void widen(const void* const* in, void* out, Index count) {
  const auto* from = static_cast<const Half*>(in[0]);
  auto* to = static_cast<float*>(out);
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) store(to + i, load(from + i));
  for (; i < count; ++i) to[i] = static_cast<float>(from[i]);
}

template <class Half>
void narrow(const void* const* in, void* out, Index count) {
  const auto* from = static_cast<const float*>(in[0]);
  auto* to = static_cast<Half*>(out);
  Index i = 0;
#if defined(__AVX512F__)
  for (; std::is_same_v<Half, Float16> && i + kLanes <= count; i += kLanes) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + i),
                        _mm512_cvtps_ph(load(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
#elif defined(__AVX2__)
  for (; std::is_same_v<Half, Float16> && i + kLanes <= count; i += kLanes) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(load(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
#elif defined(__aarch64__)
  for (; std::is_same_v<Half, Float16> && i + kLanes <= count; i += kLanes) {
    vst1_u16(reinterpret_cast<std::uint16_t*>(to + i),
             vreinterpret_u16_f16(vcvt_f16_f32(load(from + i))));
  }
#endif
  for (; i < count; ++i) to[i] = Half(from[i]);
}

Loop conversion(DType from, DType to) {
  if (to == DType::kFloat32 && is_half(from)) {
    return from == DType::kFloat16 ? widen<Float16> : widen<BFloat16>;
  }
  if (from == DType::kFloat32 && is_half(to)) {
    return to == DType::kFloat16 ? narrow<Float16> : narrow<BFloat16>;
  }
  return nullptr;
}

}  // namespace

void install_elementwise(Kernels& table) {
  table.unary = [](UnaryOp op, DType dtype) -> Loop {
    if (dtype != DType::kFloat32) return dtype == DType::kFloat64 ? unary<double>(op) : nullptr;
    return op == UnaryOp::kSin || op == UnaryOp::kCos ? trigonometric(op) : unary<float>(op);
  };
  table.binary = [](BinaryOp op, DType dtype) -> Loop {
    if (dtype != DType::kFloat32) return dtype == DType::kFloat64 ? binary<double>(op) : nullptr;
    return binary<float>(op);
  };
  table.convert = conversion;
}

}  // namespace nybble::cpu::NYBBLE_ISA
