// Reductions, scans and sorts. Each takes as many passes as its axis needs, and the shape alone
// fixes the order in which values meet.

#include <algorithm>
#include <bit>
#include <optional>

#include "backends/webgpu/arrays.h"
#include "backends/webgpu/kernels/arithmetic.h"
#include "backends/webgpu/kernels/elementwise.h"
#include "backends/webgpu/kernels/movement.h"

namespace nybble::webgpu {
namespace {

using primitive::BinaryOp;

Index power_of_two_for(Index count, Index most) {
  return std::min(static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(count))), most);
}

// How workgroups share [A, N, B]; see reduction/tiling.wgsl.
class Tiling {
 public:
  explicit Tiling(const Shape& shape)
      : shape_(shape),
        breadth_(power_of_two_for(shape[2], kMostBreadth)),
        depth_(power_of_two_for(ceil_div(shape[1], kSteps), Dispatch::kWorkgroupSize / breadth_)),
        segments_(ceil_div(shape[1], depth_ * kSteps)) {}

  bool is_last_pass() const { return segments_ == 1; }
  Shape results() const { return {shape_[0], segments_, shape_[2]}; }

  void run(Dispatch& dispatch) const {
    const Index bands = shape_[0] * segments_;
    const Index strips = ceil_div(shape_[2], breadth_);
    dispatch.param("rows", shape_[1])
        .param("width", shape_[2])
        .param("breadth", breadth_)
        .param("depth", depth_)
        .param("segments", segments_)
        .param("bands", bands)
        .param("strips", strips)
        .constant("STEPS", kSteps)
        .run(ceil_div(bands * strips, Dispatch::kWorkgroupSize / (breadth_ * depth_)));
  }

 private:
  static constexpr Index kSteps = 8;
  static constexpr Index kMostBreadth = 32;  // Of floats, one line of a GPU's cache.

  Shape shape_;
  Index breadth_;
  Index depth_;
  Index segments_;
};

// Folds each segment of `x` into one value of `y`.
void fold(BinaryOp op, const Array& x, const Array& y) {
  Tiling(x.shape).run(
      with_operation("reduction/reduce.wgsl", op, x.dtype).input("x", &x).output("y", &y));
}

// NOLINTNEXTLINE(misc-no-recursion): each level is at least 64 times shorter.
void scan(BinaryOp op, const Array& x, const Array& y) {
  const Tiling tiling(x.shape);
  Array carries = x;
  if (!tiling.is_last_pass()) {
    const Array totals = scratch(x, tiling.results(), x.dtype);
    carries = scratch(x, tiling.results(), x.dtype);
    fold(op, x, totals);
    scan(op, totals, carries);
  }
  tiling.run(with_operation("reduction/scan.wgsl", op, x.dtype)
                 .input("x", &x)
                 .input("carries", &carries)
                 .output("y", &y));
}

// An order of the elements of `x`; see sorting/entries.wgsl.
struct Order {
  const Array* x;
  bool descending;
  bool nan_first;

  Dispatch dispatch(std::string_view shader) const {
    Dispatch result(shader);
    result.include("sorting/entries.wgsl", {{"KIND", kind_of(x->dtype)}})
        .param("reversal", descending ? UINT32_MAX : 0)
        .param("nan_key", nan_first ? 0 : UINT32_MAX)
        .input("x", x);
    return result;
  }
};

}  // namespace

void run(const primitive::Reduce& params, Arrays in, Arrays out) {
  Array x = *in[0];
  while (!Tiling(x.shape).is_last_pass()) {
    const Array totals = scratch(x, Tiling(x.shape).results(), x.dtype);
    fold(params.op, x, totals);
    x = totals;
  }
  fold(params.op, x, *out[0]);
}

void run(const primitive::Scan& params, Arrays in, Arrays out) { scan(params.op, *in[0], *out[0]); }

void run(const primitive::ArgReduce& params, Arrays in, Arrays out) {
  const Order order{.x = in[0], .descending = params.op == BinaryOp::kMaximum, .nan_first = true};
  std::optional<Array> winners;
  while (true) {
    const Tiling tiling(winners.value_or(*in[0]).shape);
    const Array y =
        tiling.is_last_pass() ? *out[0] : scratch(*in[0], tiling.results(), DType::kInt64);
    tiling.run(order.dispatch("reduction/arg_reduce.wgsl")
                   .param("length", in[0]->shape[1])
                   .input("winners", address_of(winners))
                   .output("y", &y));
    if (tiling.is_last_pass()) return;
    winners = y;
  }
}

// Sorts tiles, then merges them in pairs. No run keeps more entries than are wanted, so the merges
// for a few of the largest are small.
void run(const primitive::ArgSort& params, Arrays in, Arrays out) {
  constexpr Index kTile = 1024;
  constexpr Index kMergeSteps = 4;
  const Order order{.x = in[0], .descending = params.descending, .nan_first = params.descending};
  const Index rows = row_count(in[0]->shape);
  const Index length = in[0]->shape.back();
  const Index first_span = power_of_two_for(length, kTile);
  Array halves;
  for (Index span = first_span;; span *= 2) {
    const Index runs = ceil_div(length, span);
    const Index kept = std::min(span, out[0]->shape.back());
    const Array y = runs == 1 ? *out[0] : scratch(*in[0], {rows, runs, kept}, DType::kInt64);
    Dispatch dispatch =
        order.dispatch(span == first_span ? "sorting/sort_tiles.wgsl" : "sorting/merge.wgsl");
    dispatch.param("length", length).param("span", span).param("runs", runs).param("kept", kept);
    dispatch.output("y", &y);
    if (span == first_span) {
      dispatch.constant("TILE", kTile).param("rows", rows).run(ceil_div(rows * runs, kTile / span));
    } else {
      dispatch.constant("STEPS", kMergeSteps)
          .param("half_runs", halves.shape[1])
          .param("half_kept", halves.shape[2])
          .input("halves", &halves)
          .run_each(rows * runs * ceil_div(kept, kMergeSteps));
    }
    if (runs == 1) return;
    halves = y;
  }
}

}  // namespace nybble::webgpu
