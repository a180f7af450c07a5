#include "backends/webgpu/kernels/gemm_operands.h"

#include <algorithm>
#include <cstdlib>

#include "backends/webgpu/arrays.h"
#include "backends/webgpu/dispatch.h"
#include "backends/webgpu/kernels/decoding.h"
#include "backends/webgpu/kernels/movement.h"

namespace nybble::webgpu {
namespace {

struct Arithmetic {
  std::string_view shader;
  DType sums;
  DType terms;              // Of plain rows that are read in chunks.
  std::string_view chunks;  // The shader that reads those.
};

const Arithmetic& arithmetic_of(Sums sums) {
  using enum DType;
  static constexpr Arithmetic kInOrder[] = {
      {"products/sums_float.wgsl", kFloat32, kFloat32, "products/chunks_float.wgsl"},
      {"products/sums_long.wgsl", kInt64, kInt64, "products/chunks_long.wgsl"},
      {"products/sums_int8.wgsl", kInt32, kInt8, "products/chunks_int8.wgsl"},
      {"products/sums_row_scaled.wgsl", kFloat32, kInt8, "products/chunks_int8.wgsl"},
      {"products/sums_chunk_scaled.wgsl", kFloat32, kInt8, "products/chunks_int8.wgsl"},
  };
  return kInOrder[static_cast<std::size_t>(sums)];
}

// `matrices` as products/chunks_*.wgsl read them. Most are so already.
Array padded(Array matrices, Sums sums) {
  const DType dtype = arithmetic_of(sums).terms;
  const Index chunk = chunk_depth(sums);
  const Index depth = matrices.shape.back();
  const bool is_aligned = std::all_of(matrices.strides.begin(), matrices.strides.end() - 1,
                                      [&](Index step) { return step * itemsize(dtype) % 16 == 0; });
  if (matrices.dtype == dtype && matrices.strides.back() == 1 && depth % chunk == 0 &&
      (is_aligned || chunk == 1)) {
    return matrices;
  }

  // What is repeated is copied once.
  const Shape shape = matrices.shape;
  for (Index axis = 0; axis + 1 < shape.size(); ++axis) {
    if (matrices.strides[axis] == 0) matrices.shape[axis] = 1;
  }
  Shape whole_chunks = matrices.shape;
  whole_chunks.back() = round_up(depth, chunk);
  Array result = scratch(matrices, whole_chunks, dtype);
  if (depth % chunk != 0) fill_with_zeros(result);
  result.shape.back() = depth;
  copy(matrices, result);
  result.strides = broadcast_strides(result.shape, result.strides, shape);
  result.shape = shape;
  return result;
}

void bind_padded(Dispatch& dispatch, const std::string& name, Array& matrices, const Array* scales,
                 const Gemm& gemm) {
  matrices = padded(matrices, gemm.sums);
  dispatch.include(arithmetic_of(gemm.sums).chunks, {{"OPERAND", name}})
      .aligned_input(name, &matrices)
      .input(name + "_scales", scales);
  describe_matrices(dispatch, name, matrices, gemm);
}

void bind_weight(Dispatch& dispatch, const Gemm& gemm) {
  dispatch.param("b_rows", gemm.b.shape[gemm.b.ndim() - 2]);
  dispatch.include(gemm.sums == Sums::kFloat ? "products/chunks_decoded.wgsl"
                                             : "products/chunks_codes.wgsl");
  decoded_input(dispatch, "w", gemm.b);
}

void stage_strided(Dispatch& dispatch, const std::string& name, const Array& matrices,
                   const Gemm& gemm) {
  dispatch.include("products/stage_strided.wgsl", {{"OPERAND", name}})
      .flag(name + "_is_turned", lies_turned(matrices))
      .aligned_input(name, &matrices);
  describe_matrices(dispatch, name, matrices, gemm);
}

}  // namespace

DType dtype_of(Sums sums) { return arithmetic_of(sums).sums; }

Index chunk_depth(Sums sums) { return sums == Sums::kLong ? 1 : kChunk; }

bool lies_turned(const Array& matrices) {
  const Index row_step = std::abs(matrices.strides[matrices.ndim() - 2]);
  return matrices.is_plain() && row_step != 0 && row_step < std::abs(matrices.strides.back());
}

void describe_matrices(Dispatch& dispatch, const std::string& name, const Array& matrices,
                       const Gemm& gemm) {
  const Shape batch(gemm.b.shape.begin(), gemm.b.shape.end() - 2);
  const Index rank = matrices.ndim();
  const Shape own(matrices.shape.begin(), matrices.shape.end() - 2);
  const Strides steps(matrices.strides.begin(), matrices.strides.end() - 2);
  // A negative step wraps, as positions do.
  dispatch.include("products/matrices.wgsl", {{"OPERAND", name}})
      .layout(name + "_at", batch, broadcast_strides(own, steps, batch))
      .param(name + "_row_step", static_cast<std::uint32_t>(matrices.strides[rank - 2]))
      .param(name + "_column_step", static_cast<std::uint32_t>(matrices.strides[rank - 1]));
}

void bind_as_chunks(Dispatch& dispatch, Gemm& gemm) {
  dispatch.include(arithmetic_of(gemm.sums).shader);
  bind_padded(dispatch, "a", gemm.a, address_of(gemm.a_scales), gemm);
  if (gemm.sums == Sums::kLong || gemm.sums == Sums::kInt8) {
    bind_padded(dispatch, "b", gemm.b, nullptr, gemm);
  } else {
    bind_weight(dispatch, gemm);
  }
}

void bind_as_tiles(Dispatch& dispatch, Gemm& gemm) {
  if (gemm.sums != Sums::kFloat) {
    bind_as_chunks(dispatch, gemm);
    dispatch.include("products/stage_integers.wgsl", {{"OPERAND", "a"}})
        .include("products/stage_integers.wgsl", {{"OPERAND", "b"}});
    return;
  }
  dispatch.include(arithmetic_of(gemm.sums).shader);
  stage_strided(dispatch, "a", gemm.a, gemm);
  if (gemm.b.is_plain()) {
    stage_strided(dispatch, "b", gemm.b, gemm);
  } else {
    dispatch.include("products/stage_decoded.wgsl").flag("b_is_turned", gemm.b_is_turned);
    bind_weight(dispatch, gemm);
  }
}

}  // namespace nybble::webgpu
