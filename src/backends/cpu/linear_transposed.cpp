// x times a quantized or packed w, summing down its columns: the input gradient of `linear`.
// Only one slab of rows of w is ever decoded, and slabs add in order.

#include <algorithm>
#include <cstring>

#include "backends/cpu/blocked.h"
#include "backends/cpu/convert.h"
#include "backends/cpu/patches.h"
#include "backends/cpu/row_reader.h"
#include "backends/cpu/run.h"
#include "core/host_memory.h"

namespace nybble::cpu {
namespace {

constexpr Index kSlabRows = 256;

class SlabProduct final : public Product {
 public:
  SlabProduct(const Array& x, const Array& w, const Array& out)
      : x_(&x),
        out_(out.data<float>()),
        reader_(w),
        depth_(w.shape[0]),
        width_(w.shape[1]),
        panels_(ceil_div(width_, kPanel)),
        slab_(panels_ * std::min(kSlabRows, depth_) * kPanel * Index{sizeof(float)}) {}

  void run() {
    const Index rows = row_count(x_->shape);
    std::fill_n(out_, rows * width_, 0.F);
    for (first_ = 0; first_ < depth_; first_ += kSlabRows) {
      steps_ = std::min(kSlabRows, depth_ - first_);
      decode_slab();
      multiply_blocked(kernels().dense_tile(DType::kFloat32), {rows, panels_, steps_}, *this);
    }
  }

  void place_row(Index row, std::byte* out, Index stride) const override {
    convert({x_->data<float>() + row * depth_ + first_, DType::kFloat32},
            {out, DType::kFloat32, stride / Index{sizeof(float)}}, steps_);
  }

  const void* load_panel(Index panel, Index first_step, Index /*steps*/,
                         std::byte* /*scratch*/) const override {
    return step_of(panel, first_step);
  }

  void store(Index panel, Index first_row, Index rows, const void* sums) const override {
    const Index count = std::min(kPanel, width_ - panel * kPanel);
    for (Index row = 0; row < rows; ++row) {
      const float* from = static_cast<const float*>(sums) + row * kPanel;
      float* to = out_ + (first_row + row) * width_ + panel * kPanel;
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
      reader_.read({first_ + patch.row, patch.column, patch.columns}, values, DType::kFloat32);
      std::fill(values + patch.columns, values + round_up(patch.columns, kPanel), 0.F);
      for (Index i = 0; i < patch.columns; i += kPanel) {
        std::memcpy(step_of((patch.column + i) / kPanel, patch.row), values + i,
                    kPanel * sizeof(float));
      }
    });
  }

  const Array* x_;
  float* out_;
  RowReader reader_;
  Index depth_;
  Index width_;
  Index panels_;
  HostMemory slab_;  // [panel][step][kPanel]
  Index first_ = 0;
  Index steps_ = 0;
};

}  // namespace

void run(const primitive::LinearTransposed& /*params*/, Arrays in, Arrays out) {
  SlabProduct(*in[0], *in[1], *out[0]).run();
}

}  // namespace nybble::cpu
