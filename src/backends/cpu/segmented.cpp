// Products in which each run of rows has its own expert's weight.

#include <algorithm>
#include <vector>

#include "backends/cpu/dense_product.h"
#include "backends/cpu/linear.h"
#include "backends/cpu/run.h"
#include "backends/segments.h"
#include "core/host_memory.h"
#include "core/parallel.h"
#include "nybble/device.h"

namespace nybble::cpu {
namespace {

// Runs the product of each job, which has `rows(job)` rows. Those that are a small part of the
// whole go side by side, each on one thread. The others go in turn, each on every thread.
void share_out(Index jobs, FunctionRef<Index(Index)> rows, FunctionRef<void(Index)> multiply) {
  // Reading a weight takes as long as multiplying it by about this many rows.
  const auto cost = [&](Index job) { return rows(job) + 8; };
  Index total = 0;
  for (Index job = 0; job < jobs; ++job) total += cost(job);
  std::vector<Index> small;
  for (Index job = 0; job < jobs; ++job) {
    if (cost(job) * 8 * threads() <= total) {
      small.push_back(job);
    } else {
      multiply(job);
    }
  }
  parallel_for(std::ssize(small), [&](Index i) { multiply(small[i]); });
}

// The rows of a contiguous matrix that `segments` name, one after another.
class GatheredRows {
 public:
  GatheredRows(const Matrix& all, std::span<const Segment> segments, Index rows)
      : matrix_(all.some_rows(segments.empty() ? 0 : segments[0].first, rows)) {
    if (segments.size() < 2) return;
    const Index row_bytes = all.columns * itemsize(all.dtype);
    memory_ = HostMemory(rows * row_bytes);
    matrix_ = {memory_.data(), all.dtype, rows, all.columns, all.columns, 1};
    std::byte* to = memory_.data();
    for (const Segment& segment : segments) {
      to = std::copy_n(all.at(segment.first, 0), segment.rows * row_bytes, to);
    }
  }

  const Matrix& matrix() const { return matrix_; }

 private:
  Matrix matrix_;
  HostMemory memory_;
};

void multiply_segment(const primitive::SegmentedLinear& params, const Matrix& x, const Array& w,
                      Index expert, const Array* biases, const Matrix& out) {
  std::byte* bias = biases != nullptr ? matrix_of(*biases).at(expert, 0) : nullptr;
  if (w.is_plain() && params.activations == Activations::kFloat) {
    const Matrix weight = matrix_of(w, expert);
    multiply_dense(x, params.transposed ? weight.transposed() : weight, bias_rows(bias, out), out);
  } else if (params.transposed) {
    multiply_transposed(x, w, expert, out);
  } else {
    const Weight weight(w, expert, reinterpret_cast<const float*>(bias),
                        reinterpret_cast<float*>(out.data), params.activations);
    multiply_weights(x, {&weight, 1}, params.activations);
  }
}

}  // namespace

void run(const primitive::SegmentedLinear& params, Arrays in, Arrays out) {
  const Matrix x = matrix_of(*in[0]);
  const Array& w = *in[1];
  const Matrix y = matrix_of(*out[0]);
  const std::vector<Segment> segments = read_segments(in[3], *in[4], w.shape[0], x.rows);
  share_out(
      std::ssize(segments), [&](Index i) { return segments[i].rows; },
      [&](Index i) {
        const auto [expert, first, rows] = segments[i];
        multiply_segment(params, x.some_rows(first, rows), w, expert, in[2],
                         y.some_rows(first, rows));
      });
  const Index reached = segments.empty() ? 0 : segments.back().first + segments.back().rows;
  std::fill_n(y.at(reached, 0), (y.rows - reached) * y.columns * itemsize(y.dtype), std::byte{0});
}

void run(const primitive::SegmentedOuter& /*params*/, Arrays in, Arrays out) {
  const Matrix a = matrix_of(*in[0]);
  const Matrix b = matrix_of(*in[1]);
  const Index experts = out[0]->shape[0];
  std::vector<std::vector<Segment>> by_expert(experts);
  std::vector<Index> rows(experts);
  for (const Segment& segment : read_segments(in[2], *in[3], experts, a.rows)) {
    by_expert[segment.expert].push_back(segment);
    rows[segment.expert] += segment.rows;
  }
  share_out(
      experts, [&](Index expert) { return rows[expert]; },
      [&](Index expert) {
        const GatheredRows left(a, by_expert[expert], rows[expert]);
        const GatheredRows right(b, by_expert[expert], rows[expert]);
        multiply_dense(left.matrix().transposed(), right.matrix().transposed(), std::nullopt,
                       matrix_of(*out[0], expert));
      });
}

}  // namespace nybble::cpu
