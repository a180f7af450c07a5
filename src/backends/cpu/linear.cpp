#include <algorithm>
#include <span>
#include <vector>

#include "backends/cpu/blocked.h"
#include "backends/cpu/convert.h"
#include "backends/cpu/run.h"
#include "backends/cpu/weight.h"
#include "core/host_memory.h"
#include "core/parallel.h"
#include "nybble/device.h"

namespace nybble::cpu {
namespace {

// Up to this many rows, a product is bound by memory, and reads its weights as they lie.
constexpr Index kStreamedRows = 2;

// Weights that take their activations in the same form, side by side as one right operand.
class LinearProduct final : public Product {
 public:
  LinearProduct(const Array& x, std::span<const Weight> weights, Activations activations)
      : x_(x.data<float>()),
        rows_(row_count(x.shape)),
        depth_(x.shape.back()),
        weights_(weights),
        integer_(weights[0].integer()),
        rounds_(activations == Activations::kInt8),
        row_scales_(static_cast<std::size_t>(rows_)) {
    for (const Weight& weight : weights) panels_ += weight.panels();
  }

  void run() const {
    if (panels_ == 0) return;
    if (rows_ <= kStreamedRows && std::ranges::all_of(weights_, &Weight::can_stream)) {
      stream();
      return;
    }
    const Tile tile = integer_ != nullptr ? integer_->tile : kernels().dense_tile(DType::kFloat32);
    multiply_blocked(tile, {rows_, panels_, ceil_div(depth_, tile.step)}, *this);
  }

  void place_row(Index row, std::byte* out, Index stride) const override {
    const HostMemory scratch(rounds_ ? scratch_bytes() : 0);
    const void* values = prepare_row(row, scratch.data());
    if (integer_ != nullptr) {
      integer_->place_row(static_cast<const Int8Block*>(values), blocks(), out, stride);
    } else {
      convert({values, DType::kFloat32}, {out, DType::kFloat32, stride / 4}, depth_);
    }
  }

  const void* load_panel(Index panel, Index first_step, Index steps,
                         std::byte* scratch) const override {
    const Weight& weight = locate(panel);
    return weight.load_panel(panel, first_step, steps, scratch);
  }

  void store(Index panel, Index first_row, Index rows, const void* sums) const override {
    const Weight& weight = locate(panel);
    weight.store({first_row, rows, panel * kPanel, kPanel}, sums, row_scales_.data());
  }

 private:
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
      if (whole < blocks())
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
    std::array<const void*, kStreamedRows> prepared{};
    for (Index row = 0; row < rows_; ++row) {
      prepared[row] = prepare_row(row, scratch.data() + row * scratch_bytes());
    }

    // Long tasks keep memory busy. With a second row they must also fit the cache.
    constexpr Index kMostPanels = 512;
    constexpr Index kLeastBytes = 16 << 10;
    const Index most_bytes = rows_ == 1 ? 4 << 20 : 256 << 10;
    const Index panel_bytes = std::max<Index>(weights_[0].panel_bytes(), 1);
    const Index most = std::clamp<Index>(most_bytes / panel_bytes, 1, kMostPanels);
    const Index least = std::min(ceil_div(kLeastBytes, panel_bytes), most);
    const Index tasks = round_up(ceil_div(panels_, most), threads());
    const Index size = std::max(ceil_div(panels_, tasks), least);

    parallel_for(ceil_div(panels_, size), [&](Index task) {
      alignas(64) float sums[kMostPanels * kPanel];
      const Index end = std::min(panels_, (task + 1) * size);
      for (Index next = task * size; next < end;) {
        Index panel = next;
        const Weight& weight = locate(panel);
        const Index count = std::min(end - next, weight.panels() - panel);
        for (Index row = 0; row < rows_; ++row) {
          weight.stream(prepared[row], panel, count, sums);
          weight.store({row, 1, panel * kPanel, count * kPanel}, sums, row_scales_.data());
        }
        next += count;
      }
    });
  }

  const float* x_;
  Index rows_;
  Index depth_;
  std::span<const Weight> weights_;
  Index panels_ = 0;
  const IntegerProduct* integer_;
  bool rounds_;
  mutable std::vector<float> row_scales_;  // Each is written once, by whoever prepares its row.
};

}  // namespace

void run(const primitive::Linear& params, Arrays in, Arrays out) {
  std::vector<Weight> weights;
  weights.reserve(out.size());
  for (std::size_t i = 0; i < out.size(); ++i) {
    weights.emplace_back(*in[2 * i + 1], in[2 * i + 2], *out[i], params.activations);
  }
  for (auto first = weights.begin(); first != weights.end();) {
    const auto last = std::find_if(first, weights.end(), [&](const Weight& other) {
      return other.integer() != first->integer() || other.has_blocks() != first->has_blocks();
    });
    LinearProduct(*in[0], {first, last}, params.activations).run();
    first = last;
  }
}

}  // namespace nybble::cpu
