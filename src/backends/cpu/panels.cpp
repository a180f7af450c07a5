#include "backends/cpu/panels.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/run.h"
#include "core/host_memory.h"
#include "core/parallel.h"
#include "formats/gguf/codec.h"

namespace nybble::cpu {
namespace {

constexpr Index kWord = 4;
constexpr Index kHalfWord = 2;

// Calls `copy(row_offset, panel_offset, bytes)` for each piece of a row's first `row_bytes`.
template <class Copy>
void for_each_piece(Index block_bytes, Index lane, Index row_bytes, const Copy& copy) {
  const Index lead = block_bytes % kWord;
  for (Index block = 0; block < row_bytes; block += block_bytes) {
    if (lead != 0) copy(block, block * kPanel + lane * kHalfWord, kHalfWord);
    const Index end = std::min(block + block_bytes, row_bytes);
    Index at = block + lead;
    for (; at + kWord <= end; at += kWord) copy(at, at * kPanel + lane * kWord, kWord);
    if (at < end) copy(at, at * kPanel + lane * kWord, end - at);
  }
}

}  // namespace

const WeightKernels& float_kernels(DType dtype) {
  const Kernels& table = kernels();
  if (dtype == DType::kFloat32) return table.f32;
  return dtype == DType::kFloat16 ? table.f16 : table.bf16;
}

const WeightKernels* weight_kernels(const Array& matrix) {
  const Kernels& table = kernels();
  const Encoding* encoding = matrix.encoding();
  if (encoding == nullptr) return &float_kernels(matrix.dtype);
  if (encoding->format->codec == &gguf::kQ4_0) return &table.q4_0;
  if (encoding->format->codec == &gguf::kQ8_0) return &table.q8_0;
  const bool is_int8_by_rows = encoding->element == Element::kInt8 &&
                               encoding->block == BlockShape(1, 0) && !encoding->has_zero_points &&
                               encoding->tensor_scale == TensorScale::kNone;
  return is_int8_by_rows ? &table.int8 : nullptr;
}

Panels::Panels(const Array& matrix, Index index)
    : matrix_(&matrix),
      rows_(matrix.shape[matrix.ndim() - 2]),
      first_row_(index * rows_),
      first_panel_(index * count()),
      step_values_(matrix.quantized ? kBlock : 1),
      block_bytes_(matrix.quantized ? matrix.encoding()->row_bytes(kBlock)
                                    : itemsize(matrix.dtype)) {}

Index Panels::unpacked_bytes(Index first_step, Index step_count) const {
  return std::min(step_count * block_bytes_, matrix_->row_bytes() - first_step * block_bytes_);
}

Lookahead Panels::source(Index panel, Index first_step, Index round) const {
  const Index row_round = round * block_bytes_ / step_values_;
  if (matrix_->packed) {
    return {matrix_->data() + offset(panel, first_step), row_round, row_round * kPanel};
  }
  const Index stride = matrix_->row_bytes();
  return {matrix_->data() + (first_row_ + panel * kPanel) * stride + first_step * block_bytes_,
          stride, row_round};
}

void Panels::pack(Index panel, Index first_step, Index step_count, std::byte* out) const {
  const Index stride = matrix_->quantized || matrix_->ndim() == 3
                           ? matrix_->row_bytes()
                           : matrix_->strides[0] * itemsize(matrix_->dtype);
  const Index rows = std::min(kPanel, rows_ - panel * kPanel);
  const Index row_bytes = unpacked_bytes(first_step, step_count);
  const std::byte* source =
      matrix_->data() + (first_row_ + panel * kPanel) * stride + first_step * block_bytes_;

  if (rows < kPanel || row_bytes < step_count * block_bytes_) {
    std::memset(out, 0, static_cast<std::size_t>(step_count * step_bytes()));
  } else if (block_bytes_ % kWord == 0) {
    kernels().interleave({source, stride}, row_bytes / kWord, out, kPanel * kWord);
    return;
  } else if (block_bytes_ > kWord) {
    const auto interleave = kernels().interleave;
    for (Index step = 0; step < step_count; ++step, source += block_bytes_, out += step_bytes()) {
      for (Index lane = 0; lane < kPanel; ++lane) {
        std::memcpy(out + lane * kHalfWord, source + lane * stride, kHalfWord);
      }
      interleave({source + kHalfWord, stride}, block_bytes_ / kWord, out + kPanel * kHalfWord,
                 kPanel * kWord);
    }
    return;
  }
  for (Index lane = 0; lane < rows; ++lane) {
    const std::byte* row = source + lane * stride;
    for_each_piece(block_bytes_, lane, row_bytes, [row, out](Index from, Index to, Index bytes) {
      std::memcpy(out + to, row + from, static_cast<std::size_t>(bytes));
    });
  }
}

void Panels::unpack_row(Index row, Index first_step, Index step_count, std::byte* out) const {
  const Index own = row % rows_;
  const std::byte* panel =
      matrix_->data() + offset(row / rows_ * count() + own / kPanel, first_step);
  for_each_piece(block_bytes_, own % kPanel, unpacked_bytes(first_step, step_count),
                 [panel, out](Index to, Index from, Index bytes) {
                   std::memcpy(out + to, panel + from, static_cast<std::size_t>(bytes));
                 });
}

void run(const primitive::Pack& /*params*/, Arrays in, Arrays out) {
  const Array& matrix = *in[0];
  if (weight_kernels(matrix) == nullptr) {
    std::copy_n(matrix.data(), matrix.bytes(), out[0]->data());
  } else {
    const Panels first(matrix);
    const Index count = first.count();
    parallel_ranges(first.matrices() * count, kPanel * matrix.shape.back(),
                    [&](Index begin, Index end) {
                      for (Index i = begin; i < end; ++i) {
                        Panels(matrix, i / count)
                            .pack(i % count, 0, first.steps(), out[0]->data() + first.offset(i, 0));
                      }
                    });
  }
  if (matrix.buffer->file_backed) release_file_pages(matrix.data(), matrix.bytes());
}

void run(const primitive::Unpack& /*params*/, Arrays in, Arrays out) {
  const Array& matrix = *in[0];
  if (weight_kernels(matrix) == nullptr) {
    std::copy_n(matrix.data(), matrix.bytes(), out[0]->data());
    return;
  }
  const Panels panels(matrix);
  parallel_ranges(row_count(matrix.shape), matrix.shape.back(), [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      panels.unpack_row(row, out[0]->data() + row * matrix.row_bytes());
    }
  });
}

}  // namespace nybble::cpu
