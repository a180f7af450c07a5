#include "backends/cpu/linear.h"

#include <algorithm>
#include <array>
#include <vector>

#include "backends/cpu/blocked.h"
#include "backends/cpu/convert.h"
#include "backends/cpu/dense_product.h"
#include "backends/cpu/run.h"
#include "core/host_memory.h"
#include "core/parallel.h"
#include "nybble/device.h"

namespace nybble::cpu {
namespace {

// Weights that take their activations in the same form, side by side as one right operand.
class LinearProduct final : public Product {
 public:
  LinearProduct(const Matrix& x, std::span<const Weight> weights, Activations activations)
      : x_(reinterpret_cast<const float*>(x.data)),
        rows_(x.rows),
        depth_(x.columns),
        weights_(weights),
        integer_(weights[0].integer()),
        rounds_(activations == Activations::kInt8),
        row_scales_(static_cast<std::size_t>(rows_)) {
    for (const Weight& weight : weights) {
      panels_ += weight.panels();
      unit_ = std::max(unit_, weight.step_values());
    }
  }

  void run() const {
    if (panels_ == 0) return;
    const Index streamed = integer_ != nullptr ? integer_->streamed_rows : kStreamedRows;
    if (rows_ <= streamed && std::ranges::all_of(weights_, &Weight::can_stream)) {
      stream();
      return;
    }
    const Tile tile = integer_ != nullptr ? integer_->tile : kernels().dense_tile(DType::kFloat32);
    multiply_blocked(tile, {rows_, panels_, integer_ != nullptr ? blocks() : depth_, unit_}, *this);
  }

  ByteRows rows_in_place() const override {
    if (rounds_) return {};
    return {reinterpret_cast<const std::byte*>(x_), depth_ * Index{sizeof(float)}};
  }

  void place_rows(Index first, Index count, std::byte* out, Index stride) const override {
    const HostMemory scratch(scratch_bytes());
    for (Index row = first; row < first + count; ++row, out += stride) {
      const void* values = prepare_row(row, scratch.data());
      if (integer_ != nullptr) {
        integer_->place_row(static_cast<const Int8Block*>(values), blocks(), out);
      } else {
        convert({values, DType::kFloat32}, {out, DType::kFloat32}, depth_);
      }
    }
  }

  const void* load_panel(Index panel, Index first_step, Index steps,
                         std::byte* scratch) const override {
    const Weight& weight = locate(panel);
    return weight.load_panel(panel, first_step, steps, scratch);
  }

  Lookahead source_of(Index panel, Index first_step) const override {
    const Weight& weight = locate(panel);
    return weight.source_of(panel, first_step);
  }

  void expect(const OutputBlock& block) const override {
    Index panel = block.first_column / kPanel;
    const Weight& weight = locate(panel);
    weight.expect({block.first_row, block.rows, panel * kPanel, block.columns});
  }

  void store(const OutputBlock& block, void* sums) const override {
    const Index first = block.first_column / kPanel;
    for_each_part(first, block.columns / kPanel, [&](const Weight& weight, Part part) {
      weight.store({block.first_row, block.rows, part.panel * kPanel, part.count * kPanel},
                   static_cast<float*>(sums) + part.skipped * kPanel, row_scales_.data());
    });
  }

 private:
  // The panels of a range that one weight holds.
  struct Part {
    Index skipped;  // Panels of the range before these.
    Index panel;    // The first, as the weight numbers it.
    Index count;
  };

  void for_each_part(Index first, Index count, FunctionRef<void(const Weight&, Part)> body) const {
    for (Part part{}; part.skipped < count; part.skipped += part.count) {
      part.panel = first + part.skipped;
      const Weight& weight = locate(part.panel);
      part.count = std::min(count - part.skipped, weight.panels() - part.panel);
      body(weight, part);
    }
  }

  Index blocks() const { return ceil_div(depth_, kBlock); }
  Index scratch_bytes() const {
    return blocks() * Index{sizeof(Int8Block) + kBlock * sizeof(float)};
  }

  // Finds the weight that holds `panel`, and renumbers `panel` within it.
  const Weight& locate(Index& panel) const {
    const Weight* weight = weights_.data();
    for (; panel >= weight->panels(); ++weight) panel -= weight->panels();
    return *weight;
  }

  // A row of activations as the product takes it: Int8Blocks or floats.
  const void* prepare_row(Index row, std::byte* scratch) const {
    const float* x = x_ + row * depth_;
    if (!rounds_ || depth_ == 0) return x;
    auto* rounded = reinterpret_cast<Int8Block*>(scratch);
    if (weights_[0].has_blocks()) {
      const Index whole = depth_ / kBlock;
      kernels().round_blocks(x, whole, rounded);
      if (depth_ % kBlock != 0)
        kernels().round_row(x + whole * kBlock, depth_ % kBlock, rounded + whole);
    } else {
      kernels().round_row(x, depth_, rounded);
      row_scales_[row] = rounded->scale;
    }

    if (integer_ != nullptr) return rounded;

    // Weights without integer codes meet the same rounded activations, as floats.
    auto* values = reinterpret_cast<float*>(rounded + blocks());
    for (Index k = 0; k < depth_; ++k) {
      const Int8Block& block = rounded[k / kBlock];
      values[k] = static_cast<float>(block.codes[k % kBlock]) * block.scale;
    }
    return values;
  }

  void stream() const {
    const HostMemory scratch(rows_ * scratch_bytes());
    std::array<const void*, kMostStreamedRows> prepared{};
    for (Index row = 0; row < rows_; ++row) {
      std::byte* own = scratch.data() + row * scratch_bytes();
      prepared[row] = prepare_row(row, own);
      if (integer_ == nullptr || !integer_->streams_placed_rows) continue;
      std::byte* placed = own + blocks() * Index{sizeof(Int8Block)};
      integer_->place_row(static_cast<const Int8Block*>(prepared[row]), blocks(), placed);
      prepared[row] = placed;
    }

    // Long tasks keep memory busy. With a second row they must also fit the cache.
    constexpr Index kMostPanels = 512;
    constexpr Index kLeastBytes = 16 << 10;
    const Index most_bytes = rows_ == 1 ? 1 << 20 : 256 << 10;
    const Index panel_bytes = std::max<Index>(weights_[0].panel_bytes(), 1);
    const Index most = std::clamp<Index>(most_bytes / panel_bytes, 1, kMostPanels);
    const Index least = std::min(ceil_div(kLeastBytes, panel_bytes), most);
    const Index tasks = round_up(ceil_div(panels_, most), threads());
    const Index size = std::max(ceil_div(panels_, tasks), least);

    parallel_for(ceil_div(panels_, size), [&](Index task) {
      alignas(64) float sums[kMostPanels * kPanel];
      const Index first = task * size;
      for_each_part(first, std::min(size, panels_ - first), [&](const Weight& weight, Part part) {
        for (Index row = 0; row < rows_; ++row) {
          weight.stream(prepared[row], part.panel, part.count, sums);
          weight.store({row, 1, part.panel * kPanel, part.count * kPanel}, sums,
                       row_scales_.data());
        }
      });
    });
  }

  const float* x_;
  Index rows_;
  Index depth_;
  std::span<const Weight> weights_;
  Index panels_ = 0;
  Index unit_ = kBlock;
  const IntegerProduct* integer_;
  bool rounds_;
  mutable std::vector<float> row_scales_;  // Each is written once, by whoever prepares its row.
};

}  // namespace

void multiply_weights(const Matrix& x, std::span<const Weight> weights, Activations activations) {
  for (auto first = weights.begin(); first != weights.end();) {
    const auto last = std::find_if(first, weights.end(), [&](const Weight& other) {
      return other.integer() != first->integer() || other.has_blocks() != first->has_blocks();
    });
    LinearProduct(x, {first, last}, activations).run();
    first = last;
  }
}

void run(const primitive::Linear& params, Arrays in, Arrays out) {
  const Matrix x = rows_of(*in[0]);
  std::vector<Weight> weights;
  weights.reserve(out.size());
  for (std::size_t i = 0; i < out.size(); ++i) {
    const Array& w = *in[2 * i + 1];
    std::byte* bias = in[2 * i + 2] != nullptr ? in[2 * i + 2]->data() : nullptr;
    if (w.is_plain() && params.activations == Activations::kFloat) {
      const Matrix y = rows_of(*out[i]);
      multiply_dense(x, matrix_of(w), bias_rows(bias, y), y);
    } else {
      weights.emplace_back(w, 0, reinterpret_cast<const float*>(bias), out[i]->data<float>(),
                           params.activations);
    }
  }
  multiply_weights(x, weights, params.activations);
}

}  // namespace nybble::cpu
