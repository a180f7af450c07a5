#include "backends/cpu/weight.h"

#include <algorithm>

#include "backends/cpu/dense_panel.h"
#include "backends/cpu/panel_scales.h"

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
  if (integer_ != nullptr) {
    stream_ = integer_->stream;
  } else if (!matrix.quantized || matrix.shape.back() % 4 == 0) {
    stream_ = kernels_->float_stream;
  }
}

const void* Weight::load_panel(Index panel, Index first_step, Index steps,
                               std::byte* scratch) const {
  if (integer_ == nullptr) return load_floats(panel, first_step, steps, scratch);
  alignas(64) std::byte packed[kChunkBytes];
  const Index parts = panels_.step_values() / kBlock;
  const PanelScales scales(*matrix_, panels_, {panel, 1},
                           {first_step, integer_->has_whole_sums ? 0 : steps});
  integer_->expand(packed_steps(panel, first_step / parts, steps / parts, packed), steps / parts,
                   *scales, scratch);
  return scratch;
}

Lookahead Weight::source_of(Index panel, Index first_step) const {
  if (matrix_->is_plain()) {
    return dense_panel_source(matrix_of(*matrix_, index_), panel, first_step, kRound);
  }
  if (kernels_ == nullptr) return {};
  if (integer_ != nullptr)
    return panels_.source(panel, first_step * kBlock / panels_.step_values(), 4 * kRound);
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
  } else if (kernels_ == nullptr || (!w.packed && packing_of(w)->unit == 1)) {
    decode_floats(panel, first, count, scratch);
  } else if (kernels_->to_floats == nullptr) {
    return w.data() + panels_.offset(panel, first);
  } else {
    alignas(64) std::byte buffer[kChunkBytes];
    const Index steps = ceil_div(count, panels_.step_values());
    const std::byte* packed = packed_steps(panel, first / panels_.step_values(), steps, buffer);
    const PanelScales scales(w, panels_, {panel, 1}, {first / kBlock, steps});
    kernels_->to_floats(packed, steps, *scales, reinterpret_cast<float*>(scratch));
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
  load_dense_panel(float_matrix(values, rows, count), 0, 0, count, DType::kFloat32, out);
}

void Weight::stream(const void* row, Index first_panel, Index count, void* sums) const {
  const bool needs_scales = integer_ == nullptr || !integer_->has_whole_sums;
  const PanelScales scales(*matrix_, panels_, {first_panel, count},
                           {0, needs_scales ? panels_.steps() : 0});
  stream_(row,
          {matrix_->data() + panels_.offset(first_panel, 0), count, panels_.steps(),
           matrix_->shape.back(), *scales},
          sums);
}

void Weight::expect(const OutputBlock& block) const {
  constexpr Index kFloat = sizeof(float);
  const float* first = out_ + block.first_row * panels_.rows() + block.first_column;
  fetch_rows({reinterpret_cast<const std::byte*>(first), panels_.rows() * kFloat}, block.rows,
             block.columns * kFloat);
}

void Weight::store(const OutputBlock& block, const void* sums, const float* row_scales) const {
  const Index width = panels_.rows();
  const Index count = std::min(block.columns, width - block.first_column);
  const auto for_each_row = [&](const auto& body) {
    for (Index row = 0; row < block.rows; ++row) {
      body(row, out_ + (block.first_row + row) * width + block.first_column);
    }
  };
  if (integer_ != nullptr && integer_->has_whole_sums) {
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
