// Attention for generating. Few rows cannot fill a GPU, so their keys are shared out in spans, and
// a second kernel merges the spans from left to right.

#include "backends/cuda/kernels/attention.cuh"

namespace nybble::cuda {
namespace {

struct AttendSpan {
  static constexpr int kThreads = 128;
  static constexpr int kBlocksTogether = 4;
  static constexpr float kHidden =
      -1;  // As a weight. Zero would spread a value that is not finite.
  struct Shared {
    float weights[kThreads];
    float totals[kThreads / kWarp];
  };

  __device__ void operator()(Shared& shared) const {
    const Index row = block_index() / spans;
    const Query query = problem.query(row / problem.rows(), row % problem.rows());
    const KeyRange reach = problem.reach(query);
    const Index start = reach.first + block_index() % spans * span;
    const Index end = at_most(start + span, reach.end);
    const float* q = problem.q + problem.place(query) * problem.key_size;
    float* own = sums + block_index() * problem.value_size;
    for (Index d = thread_index(); d < problem.value_size; d += kThreads) own[d] = 0;

    Normalizer normalizer;
    for (Index first = start; first < end; first += kThreads) {
      // A thread for each key.
      const Index key = first + thread_index();
      float score = 0;
      const bool is_seen = key < end && problem.sees(query, key, score);
      if (is_seen) {
        const HeadVector k = problem.keys.at(query.batch, query.key_head, key);
        float dot = 0;
#pragma unroll 8
        for (Index d = 0; d < problem.key_size; ++d) dot = std::fma(q[d], k[d], dot);
        score += dot * problem.scale;
      }
      const float factor =
          normalizer.raise_to(across_block(is_seen ? score : -INFINITY, shared.totals, Larger{}));
      const float weight = is_seen ? std::exp(score - normalizer.base()) : 0;
      shared.weights[thread_index()] = is_seen ? weight : kHidden;
      normalizer.total += across_block(weight, shared.totals, Plus{});

      // A thread for each channel.
      for (Index d = thread_index(); d < problem.value_size; d += kThreads) {
        float sum = 0;
#pragma unroll 8
        for (int i = 0; i < at_most(end - first, kThreads); ++i) {
          const float value = problem.values.at(query.batch, query.key_head, first + i)[d];
          if (shared.weights[i] != kHidden) sum = std::fma(shared.weights[i], value, sum);
        }
        own[d] = std::fma(own[d], factor, sum);
      }
    }
    if (thread_index() == 0) normalizers[block_index()] = normalizer;
  }

  AttentionProblem problem;
  Index spans;
  Index span;
  float* sums;
  Normalizer* normalizers;
};

}  // namespace

void attend_by_rows(const AttentionProblem& problem, const Array& beside) {
  constexpr Index kWantedBlocks = 1024;
  const Index rows = problem.batches * problem.key_heads * problem.rows();
  const Index keys = at_least(at_most(problem.length, 2 * problem.window), 1);
  const Index span = round_up(ceil_div(keys, ceil_div(kWantedBlocks, rows)), AttendSpan::kThreads);
  const Index spans = ceil_div(keys, span);
  const Array all_sums = scratch(beside, {rows, spans, problem.value_size}, DType::kFloat32);
  const Array all_normalizers = scratch(beside, {rows, spans, 2}, DType::kFloat32);
  auto* sums = device_data<float>(all_sums);
  auto* normalizers = device_data<Normalizer>(all_normalizers);
  launch(rows * spans, AttendSpan{problem, spans, span, sums, normalizers});

  const Index size = problem.value_size;
  const Index width = at_least(size, 1);
  launch_each(rows * width, [=] __device__(Index i) {
    const Index row = i / width;
    const Index d = i % width;
    Normalizer merged;
    float sum = 0;
    for (Index part = row * spans; part < (row + 1) * spans; ++part) {
      sum *= merged.raise_to(normalizers[part].peak);
      const float share = std::exp(normalizers[part].peak - merged.base());
      merged.total += share * normalizers[part].total;
      if (d < size) sum += share * sums[part * size + d];
    }
    const Query query = problem.query(row / problem.rows(), row % problem.rows());
    if (d < size) problem.y[problem.place(query) * size + d] = merged.divide(sum);
    if (d == 0) problem.write_normalizer(query, merged);
  });
}

}  // namespace nybble::cuda
