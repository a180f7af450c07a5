// x times a quantized or packed w, summing down its columns: the input gradient of `linear`.
// Only one slab of rows of w is ever decoded, and slabs add in order.

#include <algorithm>
#include <cstring>

#include "backends/cpu/blocked.h"
#include "backends/cpu/linear.h"
#include "backends/cpu/patches.h"
#include "backends/cpu/row_reader.h"
#include "backends/cpu/run.h"
#include "core/host_memory.h"

namespace nybble::cpu {
namespace {

constexpr Index kSlabRows = 256;

class SlabProduct final : public Product {
 public:
  SlabProduct(const Matrix& x, const Array& w, Index index, const Matrix& out)
      : x_(x),
        out_(reinterpret_cast<float*>(out.data)),
        reader_(w),
        depth_(x.columns),
        width_(out.columns),
        top_(index * depth_),
        panels_(ceil_div(width_, kPanel)),
        slab_(panels_ * std::min(kSlabRows, depth_) * kPanel * Index{sizeof(float)}) {}

  void run() {
    std::fill_n(out_, x_.rows * width_, 0.F);
    for (first_ = 0; first_ < depth_; first_ += kSlabRows) {
      steps_ = std::min(kSlabRows, depth_ - first_);
      decode_slab();
      multiply_blocked(kernels().dense_tile(DType::kFloat32), {x_.rows, panels_, steps_}, *this);
    }
  }

  ByteRows rows_in_place() const override { return x_.rows_from(0, first_); }

  const void* load_panel(Index panel, Index first_step, Index /*steps*/,
                         std::byte* /*scratch*/) const override {
    return step_of(panel, first_step);
  }

  void store(const OutputBlock& block, void* sums) const override {
    const Index count = std::min(block.columns, width_ - block.first_column);
    for (Index row = 0; row < block.rows; ++row) {
      const float* from = static_cast<const float*>(sums) + row * kStrip;
      float* to = out_ + (block.first_row + row) * width_ + block.first_column;
      for (Index i = 0; i < count; ++i) to[i] += from[i];
    }
  }

 private:
  float* step_of(Index panel, Index step) const {
    return slab_.data<float>() + (panel * steps_ + step) * kPanel;
  }

  void decode_slab() const {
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
  Index depth_;
  Index width_;
  Index top_;  // Where the rows of w start in its stack.
  Index panels_;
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
