#include <numbers>

#include "backends/cpu/isa/simd.h"

namespace nybble::cpu::NYBBLE_ISA {
namespace {

using primitive::BinaryOp;
using primitive::UnaryOp;

template <class T>
Vector<T> gate(Vector<T> x, Vector<T> logit) {
  return x / (T(1) + xsimd::exp(-logit));
}

template <class T, class Function>
Loop unary_loop(Function /*function*/) {
  return [](const void* const* in, void* out, Index count) {
    map(Function{}, static_cast<T*>(out), count, static_cast<const T*>(in[0]));
  };
}

template <class T, class Function>
Loop binary_loop(Function /*function*/) {
  return [](const void* const* in, void* out, Index count) {
    map(Function{}, static_cast<T*>(out), count, static_cast<const T*>(in[0]),
        static_cast<const T*>(in[1]));
  };
}

template <class T>
Loop float_unary(UnaryOp op) {
  using V = Vector<T>;
  switch (op) {
    case UnaryOp::kSin:
      return unary_loop<T>([](V x) { return xsimd::sin(x); });
    case UnaryOp::kCos:
      return unary_loop<T>([](V x) { return xsimd::cos(x); });
    case UnaryOp::kSilu:
      return unary_loop<T>([](V x) { return gate<T>(x, x); });
    case UnaryOp::kGelu:
      return unary_loop<T>(
          [](V x) { return T(0.5) * x * (T(1) + xsimd::erf(x / std::numbers::sqrt2_v<T>)); });
    case UnaryOp::kGeluTanh:
      return unary_loop<T>(
          [](V x) { return gate<T>(x, T(1.5957691216057308) * (x + T(0.044715) * x * x * x)); });
  }
  return nullptr;
}

template <class T>
Loop float_binary(BinaryOp op) {
  using V = Vector<T>;
  switch (op) {
    case BinaryOp::kAdd:
      return binary_loop<T>([](V a, V b) { return a + b; });
    case BinaryOp::kMultiply:
      return binary_loop<T>([](V a, V b) { return a * b; });
    case BinaryOp::kSwiglu:
      return binary_loop<T>([](V a, V b) { return gate<T>(a, a) * b; });
  }
  return nullptr;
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
#ifdef __AVX2__
  for (; std::is_same_v<Half, Float16> && i + kLanes <= count; i += kLanes) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(load(from + i), _MM_FROUND_TO_NEAREST_INT));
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
  table.unary = [](UnaryOp op, DType dtype) {
    return dtype == DType::kFloat32 ? float_unary<float>(op) : float_unary<double>(op);
  };
  table.binary = [](BinaryOp op, DType dtype) {
    return dtype == DType::kFloat32 ? float_binary<float>(op) : float_binary<double>(op);
  };
  table.convert = conversion;
}

}  // namespace nybble::cpu::NYBBLE_ISA
