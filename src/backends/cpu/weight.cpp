#include "backends/cpu/weight.h"

#include <algorithm>
#include <array>

#include "backends/cpu/dense_panel.h"

namespace nybble::cpu {

Weight::Weight(const Array& matrix, Index index, const float* bias, float* out,
               Activations activations)
    : matrix_(&matrix),
      index_(index),
      bias_(bias),
      out_(out),
      panels_(matrix, index),
      reader_(matrix),
      kernels_(weight_kernels(matrix)) {
  if (kernels_ == nullptr) return;
  if (activations == Activations::kInt8 && kernels_->integer.expand != nullptr) {
    integer_ = &kernels_->integer;
  }
  stream_ = integer_ != nullptr ? integer_->stream : kernels_->float_stream;
}

const void* Weight::load_panel(Index panel, Index first_step, Index steps,
                               std::byte* scratch) const {
  if (integer_ == nullptr) return load_floats(panel, first_step, steps, scratch);
  alignas(64) std::byte packed[kChunkBytes];
  integer_->expand(packed_steps(panel, first_step, steps, packed), steps, scratch);
  return scratch;
}

Lookahead Weight::source_of(Index panel, Index first_step) const {
  if (matrix_->is_plain()) {
    return dense_panel_source(matrix_of(*matrix_, index_), panel, first_step, kRound);
  }
  if (kernels_ == nullptr) return {};
  if (integer_ != nullptr) return panels_.source(panel, first_step, 4 * kRound);
  return panels_.source(panel, first_step / panels_.step_values(), kRound);
}

const std::byte* Weight::packed_steps(Index panel, Index first_step, Index steps,
                                      std::byte* scratch) const {
  if (matrix_->packed) return matrix_->data() + panels_.offset(panel, first_step);
  panels_.pack(panel, first_step, steps, scratch);
  return scratch;
}

const void* Weight::load_floats(Index panel, Index first, Index count, std::byte* scratch) const {
  const Array& w = *matrix_;
  if (w.is_plain()) {
    load_dense_panel(matrix_of(w, index_), panel, first, count, DType::kFloat32, scratch);
  } else if (kernels_ == nullptr) {
    decode_floats(panel, first, count, scratch);
  } else if (kernels_->to_floats == nullptr) {
    return w.data() + panels_.offset(panel, first);
  } else {
    alignas(64) std::byte buffer[kChunkBytes];
    const Index steps = ceil_div(count, panels_.step_values());
    const std::byte* packed = packed_steps(panel, first / panels_.step_values(), steps, buffer);
    std::array<float, kPanel> scales{};
    if (w.quantized && w.quantized->scales) {
      const Index top = panel * kPanel;
      std::copy_n(w.quantized->scales->data<float>() + panels_.first_row() + top,
                  std::min(kPanel, panels_.rows() - top), scales.begin());
    }
    kernels_->to_floats(packed, steps, scales.data(), reinterpret_cast<float*>(scratch));
  }
  return scratch;
}

// The path that any format has, through its codec alone.
void Weight::decode_floats(Index panel, Index first, Index count, std::byte* out) const {
  const Index top = panel * kPanel;
  const Index rows = std::min(kPanel, panels_.rows() - top);
  alignas(64) float values[kChunkBytes / sizeof(float)];
  for (Index row = 0; row < rows; ++row) {
    reader_.read({panels_.first_row() + top + row, first, count}, values + row * count,
                 DType::kFloat32);
  }
  const Matrix decoded{
      reinterpret_cast<std::byte*>(values), DType::kFloat32, rows, count, count, 1};
  load_dense_panel(decoded, 0, 0, count, DType::kFloat32, out);
}

void Weight::stream(const void* row, Index first_panel, Index count, void* sums) const {
  stream_(row, {matrix_->data() + panels_.offset(first_panel, 0), count, panels_.steps()}, sums);
}

void Weight::store(const OutputBlock& block, const void* sums, const float* row_scales) const {
  const Index width = panels_.rows();
  const Index count = std::min(block.columns, width - block.first_column);
  const auto for_each_row = [&](const auto& body) {
    for (Index row = 0; row < block.rows; ++row) {
      body(row, out_ + (block.first_row + row) * width + block.first_column);
    }
  };
  if (integer_ != nullptr && !has_blocks()) {
    const float* scales =
        matrix_->quantized->scales->data<float>() + panels_.first_row() + block.first_column;
    for_each_row([&](Index row, float* out) {
      const auto* exact = static_cast<const std::int32_t*>(sums) + row * kStrip;
      const float row_scale = row_scales[block.first_row + row];
      for (Index i = 0; i < count; ++i)
        out[i] = static_cast<float>(exact[i]) * row_scale * scales[i];
    });
  } else {
    for_each_row([&](Index row, float* out) {
      std::copy_n(static_cast<const float*>(sums) + row * kStrip, count, out);
    });
  }
  if (bias_ == nullptr) return;
  for_each_row([&](Index /*row*/, float* out) {
    for (Index i = 0; i < count; ++i) out[i] += bias_[block.first_column + i];
  });
}

}  // namespace nybble::cpu
