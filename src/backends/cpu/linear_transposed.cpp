// x times a quantized or packed w, summing down its columns: the input gradient of `linear`.
// Only one slab of rows of w is ever decoded, and slabs add in order.

#include <algorithm>
#include <cstring>

#include "backends/cpu/blocked.h"
#include "backends/cpu/linear.h"
#include "backends/cpu/loops.h"
#include "backends/cpu/patches.h"
#include "backends/cpu/row_reader.h"
#include "backends/cpu/run.h"
#include "core/host_memory.h"
#include "core/parallel.h"

namespace nybble::cpu {
namespace {

constexpr Index kLine = kPanel * sizeof(float);

// Each slab after the first takes a pass over the output, so they are as few as 4 MiB allows.
Index slab_rows(Index depth, Index width) {
  constexpr Index kValues = 1 << 20;
  constexpr Index kLeastRows = 256;
  const Index most = std::max(kLeastRows, kValues / std::max<Index>(width, 1));
  return round_up(ceil_div(depth, std::max<Index>(ceil_div(depth, most), 1)), kPanel);
}

class SlabProduct final : public Product {
 public:
  SlabProduct(const Matrix& x, const Array& w, Index index, const Matrix& out)
      : x_(x),
        out_(reinterpret_cast<float*>(out.data)),
        reader_(w),
        weight_(w, index, nullptr, nullptr, Activations::kFloat),
        is_in_panels_(w.packed && weight_kernels(w) != nullptr),
        depth_(x.columns),
        width_(out.columns),
        top_(index * depth_),
        panels_(ceil_div(width_, kPanel)),
        slab_rows_(slab_rows(depth_, width_)),
        slab_(panels_ * slab_rows_ * kPanel * Index{sizeof(float)}) {}

  void run() {
    if (depth_ == 0) std::fill_n(out_, x_.rows * width_, 0.F);
    for (first_ = 0; first_ < depth_; first_ += slab_rows_) {
      steps_ = std::min(slab_rows_, depth_ - first_);
      is_in_panels_ ? turn_panels() : decode_rows();
      multiply_blocked(kernels().dense_tile(DType::kFloat32), {x_.rows, panels_, steps_}, *this);
    }
  }

  ByteRows rows_in_place() const override { return x_.rows_from(0, first_); }

  const void* load_panel(Index panel, Index first_step, Index /*steps*/,
                         std::byte* /*scratch*/) const override {
    return step_of(panel, first_step);
  }

  Lookahead source_of(Index panel, Index first_step) const override {
    return {reinterpret_cast<const std::byte*>(step_of(panel, first_step)), kLine, kRound * kLine};
  }

  void expect(const OutputBlock& block) const override {
    constexpr Index kFloat = sizeof(float);
    const float* first = out_ + block.first_row * width_ + block.first_column;
    fetch_rows({reinterpret_cast<const std::byte*>(first), width_ * kFloat}, block.rows,
               block.columns * kFloat);
  }

  void store(const OutputBlock& block, void* sums) const override {
    const Index count = std::min(block.columns, width_ - block.first_column);
    for (Index row = 0; row < block.rows; ++row) {
      const float* from = static_cast<const float*>(sums) + row * kStrip;
      float* to = out_ + (block.first_row + row) * width_ + block.first_column;
      if (first_ == 0) {
        std::copy_n(from, count, to);
      } else {
        const void* operands[] = {to, from};
        add_(operands, to, count);
      }
    }
  }

 private:
  float* step_of(Index panel, Index step) const {
    return slab_.data<float>() + (panel * slab_rows_ + step) * kPanel;
  }

  // A panel of w decodes to [column][row], and a panel of the slab is [row][column].
  void turn_panels() const {
    constexpr Index kColumns = 256;
    const Index across = ceil_div(width_, kColumns);
    parallel_ranges(
        ceil_div(steps_, kPanel) * across, kPanel * kColumns, [&](Index begin, Index end) {
          alignas(64) std::byte scratch[kColumns * kLine];
          for (Index i = begin; i < end; ++i) {
            const Index row = i / across * kPanel;
            const Index column = i % across * kColumns;
            const Index count = std::min(kColumns, width_ - column);
            const void* values =
                weight_.load_panel((first_ + row) / kPanel, column, count, scratch);
            if (count % kPanel != 0) {
              std::memmove(scratch, values, static_cast<std::size_t>(count * kLine));
              std::fill(scratch + count * kLine, scratch + round_up(count, kPanel) * kLine,
                        std::byte{0});
              values = scratch;
            }
            for (Index k = 0; k < count; k += kPanel) {
              kernels().interleave(
                  {static_cast<const std::byte*>(values) + k * kLine, kLine}, kPanel,
                  reinterpret_cast<std::byte*>(step_of((column + k) / kPanel, row)), kLine);
            }
          }
        });
  }

  void decode_rows() const {
    Patches({steps_, width_}).for_each([&](const Patch& patch) {
      float values[Patches::kWidth];
      reader_.read({top_ + first_ + patch.row, patch.column, patch.columns}, values,
                   DType::kFloat32);
      std::fill(values + patch.columns, values + round_up(patch.columns, kPanel), 0.F);
      for (Index i = 0; i < patch.columns; i += kPanel) {
        std::memcpy(step_of((patch.column + i) / kPanel, patch.row), values + i,
                    kPanel * sizeof(float));
      }
    });
  }

  Matrix x_;
  float* out_;
  RowReader reader_;
  Weight weight_;
  bool is_in_panels_;
  Loop add_ = binary_loop(primitive::BinaryOp::kAdd, DType::kFloat32);
  Index depth_;
  Index width_;
  Index top_;  // Where the rows of w start in its stack.
  Index panels_;
  Index slab_rows_;
  HostMemory slab_;  // [panel][step][kPanel]
  Index first_ = 0;
  Index steps_ = 0;
};

}  // namespace

void multiply_transposed(const Matrix& x, const Array& w, Index index, const Matrix& out) {
  SlabProduct(x, w, index, out).run();
}

void run(const primitive::LinearTransposed& /*params*/, Arrays in, Arrays out) {
  multiply_transposed(rows_of(*in[0]), *in[1], 0, rows_of(*out[0]));
}

}  // namespace nybble::cpu
