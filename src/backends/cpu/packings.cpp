#include "backends/cpu/packings.h"

#include <bit>

#include "formats/gguf/codec.h"

namespace nybble::cpu {
namespace {

constexpr Packing kF32{&Kernels::f32, 1, 4};
constexpr Packing kF16{&Kernels::f16, 1, 2, 2};
constexpr Packing kBf16{&Kernels::bf16, 1, 2, 2};
constexpr Packing kInt8{&Kernels::int8, 32, 32};

constexpr bool kLast = true;

constexpr struct {
  const gguf::BlockCodec* codec;
  Packing packing;
} kBlockTypes[] = {
    {&gguf::kQ4_0, {&Kernels::q4_0, 32, 18, 2}},
    {&gguf::kQ8_0, {&Kernels::q8_0, 32, 34, 2}},
    {&gguf::kQ4_K, {&Kernels::q4_k, 256, 144, 4}},
    {&gguf::kQ6_K, {&Kernels::q6_k, 256, 210, 2, kLast}},
    {&gguf::kQ5_K, {&Kernels::q5_k, 256, 176, 4}},
    {&gguf::kQ3_K, {&Kernels::q3_k, 256, 110, 2, kLast}},
    {&gguf::kQ2_K, {&Kernels::q2_k, 256, 84, 4, kLast}},
    {&gguf::kQ4_1, {&Kernels::q4_1, 32, 20, 4}},
    {&gguf::kQ5_0, {&Kernels::q5_0, 32, 22, 2}},
    {&gguf::kQ5_1, {&Kernels::q5_1, 32, 24, 4}},
    {&gguf::kIq4Nl, {&Kernels::iq4_nl, 32, 18, 2}},
    {&gguf::kIq4Xs, {&Kernels::iq4_xs, 256, 136, 4}},
};

// FP8 is interleaved by bytes, as the processor's conversion from float16 takes it.
constexpr struct {
  Family family;
  Element element;
  Packing packing;
} kElementTypes[] = {
    {Family::kMx, Element::kE2M1, {&Kernels::mxfp4, 32, 16}},
    {Family::kMx, Element::kE2M3, {&Kernels::mx_e2m3, 32, 24}},
    {Family::kMx, Element::kE3M2, {&Kernels::mx_e3m2, 32, 24}},
    {Family::kNvfp4, Element::kE2M1, {&Kernels::nvfp4, 32, 16}},
    {Family::kInteger, Element::kInt4, {&Kernels::int4, 32, 16}},
    {Family::kInteger, Element::kInt8, {&Kernels::int8_groups, 32, 32}},
    {Family::kMx, Element::kE4M3, {&Kernels::mx_e4m3, 32, 32, 0, false, 1}},
    {Family::kMx, Element::kE5M2, {&Kernels::mx_e5m2, 32, 32, 0, false, 1}},
    {Family::kFp8, Element::kE4M3, {&Kernels::e4m3, 32, 32, 0, false, 1}},
    {Family::kFp8, Element::kE5M2, {&Kernels::e5m2, 32, 32, 0, false, 1}},
};

const Packing& of_floats(DType dtype) {
  if (dtype == DType::kFloat32) return kF32;
  return dtype == DType::kFloat16 ? kF16 : kBf16;
}

// Whether the decoders find the scales of blocks this wide.
bool has_decodable_blocks(const Encoding& encoding) {
  const auto block = static_cast<std::size_t>(encoding.block.columns);
  if (encoding.family() == Family::kMx) return block == kBlock;
  if (encoding.family() == Family::kNvfp4) return block == kBlock / 2;
  return block == 0 || (block >= kBlock && std::has_single_bit(block));
}

const Packing* of_elements(const Encoding& encoding) {
  const bool is_nvfp4 = encoding.family() == Family::kNvfp4;
  if (encoding.has_zero_points || (encoding.tensor_scale != TensorScale::kNone && !is_nvfp4)) {
    return nullptr;
  }
  if (!has_decodable_blocks(encoding)) return nullptr;
  if (encoding.element == Element::kInt8 && encoding.block == BlockShape(1, 0)) return &kInt8;
  for (const auto& [family, element, packing] : kElementTypes) {
    if (family == encoding.family() && element == encoding.element) return &packing;
  }
  return nullptr;
}

}  // namespace

const Packing* packing_of(const Array& matrix) {
  const Encoding* encoding = matrix.encoding();
  if (encoding == nullptr) return &of_floats(matrix.dtype);
  if (encoding->has_elements()) return of_elements(*encoding);
  for (const auto& [codec, packing] : kBlockTypes) {
    if (codec == encoding->format->codec) return &packing;
  }
  return nullptr;
}

const WeightKernels& float_kernels(DType dtype) { return kernels().*of_floats(dtype).kernels; }

const WeightKernels* weight_kernels(const Array& matrix) {
  const Packing* packing = packing_of(matrix);
  return packing != nullptr ? &(kernels().*packing->kernels) : nullptr;
}

}  // namespace nybble::cpu
