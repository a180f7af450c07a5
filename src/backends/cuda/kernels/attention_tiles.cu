// Attention on tensor cores, with a running softmax, to float32's accuracy (see planes.cuh).

#include "backends/cuda/kernels/attention.cuh"
#include "backends/cuda/kernels/shared_rows.cuh"

namespace nybble::cuda {
namespace {

// Writes values `2 * pair` and the next of a row of PlaneRuns.
template <std::size_t kRuns>
__device__ void put_pair(SharedRow<std::array<PlaneRun, kRuns>>& row, int pair, float low,
                         float high) {
  const Planes<std::uint32_t> words = split(low, high);
#pragma unroll
  for (int i = 0; i < kPlanes; ++i) row.content[pair / (kRun / 2)][i][pair % (kRun / 2)] = words[i];
}

// A block takes 64 rows, 16 for each warp, through the keys 32 at a time. Heads are padded to
// kHead. Each lane has parts of two rows, 8 apart.
template <int kHead>
struct TiledAttention {
  static constexpr int kThreads = 128;
  static constexpr int kBlocksTogether = 1;
  static constexpr int kRows = 64;
  static constexpr int kKeys = 32;
  using HeadRow = SharedRow<std::array<PlaneRun, kHead / kRun>>;
  using ChannelRow = SharedRow<std::array<PlaneRun, kKeys / kRun>>;
  using Scores = SumFragment<float>[kKeys / 8];
  using Sums = SumFragment<float>[kHead / 8];
  struct Shared {
    HeadRow queries[kRows];
    union {
      HeadRow keys[kKeys];
      ChannelRow values[kHead];  // Transposed.
    };
  };

  // `vector_of(row)` gives something to index by channel, for rows below `present`.
  template <int kCount, class VectorOf>
  __device__ void fill(HeadRow (&rows)[kCount], Index present, const VectorOf& vector_of) const {
#pragma unroll 2
    for (int i = thread_index(); i < kCount * kHead / 2; i += kThreads) {
      const int row = i / (kHead / 2);
      const int d = i % (kHead / 2) * 2;
      const Index size = row < present ? problem.key_size : 0;
      const auto vector = vector_of(row < present ? row : 0);
      put_pair(rows[row], d / 2, d < size ? vector[d] : 0, d + 1 < size ? vector[d + 1] : 0);
    }
  }

  // A value that is not finite would reach the rows that it is hidden from, so it becomes 0.
  // Returns whether this thread met one.
  __device__ bool fill_values(Shared& shared, const Query& head, KeyRange keys) const {
    bool dropped = false;
    const auto finite_value = [&](Index key, int d) {
      const float value = key < keys.end && d < problem.value_size
                              ? problem.values.at(head.batch, head.key_head, key)[d]
                              : 0;
      dropped = dropped || !std::isfinite(value);
      return std::isfinite(value) ? value : 0;
    };
#pragma unroll 2
    for (int i = thread_index(); i < kKeys / 2 * kHead; i += kThreads) {
      const Index key = keys.first + i / kHead * 2;
      put_pair(shared.values[i % kHead], i / kHead, finite_value(key, i % kHead),
               finite_value(key + 1, i % kHead));
    }
    return dropped;
  }

  __device__ void score(const Shared& shared, Scores& scores) const {
#pragma unroll 1
    for (int run = 0; run * kRun < problem.key_size; ++run) {
      const Planes<LeftFragment> q = planes_of(&shared.queries[16 * warp_index()], run);
#pragma unroll
      for (int j = 0; j < kKeys / 8; j += 2) {
        const Planes<LeftFragment> k = planes_of(&shared.keys[8 * j], run);
        multiply_planes(q, k, 0, scores[j]);
        multiply_planes(q, k, 1, scores[j + 1]);
      }
    }
  }

  // Turns the scores of one of the lane's rows into weights, and brings its sums to their scale.
  // The normalizer's total is this lane's share.
  __device__ void weigh(int half, const Query& query, KeyRange reach, Index first_key,
                        Scores& scores, Normalizer& normalizer, Sums& sums) const {
    float peak = -INFINITY;
#pragma unroll
    for (int i = 0; i < kKeys / 4; ++i) {
      float& value = scores[i / 2][2 * half + i % 2];
      const Index key = first_key + i / 2 * 8 + sum_column(lane_index(), i);
      value *= problem.scale;
      if (key < reach.first || key >= reach.end || !problem.sees(query, key, value))
        value = -INFINITY;
      peak = Larger{}(peak, value);
    }
    const float factor = normalizer.raise_to(across_team(peak, 4, Larger{}));
#pragma unroll
    for (int i = 0; i < kKeys / 4; ++i) {
      float& value = scores[i / 2][2 * half + i % 2];
      value = std::exp(value - normalizer.base());
      normalizer.total += value;
    }
#pragma unroll
    for (int i = 0; i < kHead / 4; ++i) sums[i / 2][2 * half + i % 2] *= factor;
  }

  __device__ void add_values(const Shared& shared, const Scores& weights, Sums& sums) const {
#pragma unroll
    for (int run = 0; run < kKeys / kRun; ++run) {
      // Two fragments of sums, side by side, have the layout of a left operand.
      Planes<LeftFragment> left;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const SumFragment<float>& part = weights[2 * run + i / 2];
        const Planes<std::uint32_t> words = split(part[i % 2 * 2], part[i % 2 * 2 + 1]);
#pragma unroll
        for (int plane = 0; plane < kPlanes; ++plane) left[plane][i] = words[plane];
      }
#pragma unroll
      for (int j = 0; j < kHead / 8; j += 2) {
        if (8 * j >= problem.value_size) break;
        const Planes<LeftFragment> v = planes_of(&shared.values[8 * j], run);
        multiply_planes(left, v, 0, sums[j]);
        multiply_planes(left, v, 1, sums[j + 1]);
      }
    }
  }

  // Adds the values that `fill_values` dropped to the results that see them.
  __device__ void restore_dropped(Index pair, Index top, Index rows) const {
    for (Index i = thread_index(); i < rows * problem.value_size; i += kThreads) {
      const Query query = problem.query(pair, top + i / problem.value_size);
      const Index d = i % problem.value_size;
      const KeyRange reach = problem.reach(query);
      for (Index key = reach.first; key < reach.end; ++key) {
        float value = problem.values.at(query.batch, query.key_head, key)[d];
        if (!std::isfinite(value) && problem.sees(query, key, value))
          problem.y[problem.place(query) * problem.value_size + d] += value;
      }
    }
  }

  __device__ void write(int half, const Query& query, const Normalizer& normalizer,
                        const Sums& sums) const {
    float* y = problem.y + problem.place(query) * problem.value_size;
#pragma unroll
    for (int i = 0; i < kHead / 4; ++i) {
      const int d = i / 2 * 8 + sum_column(lane_index(), i);
      if (d < problem.value_size) y[d] = normalizer.divide(sums[i / 2][2 * half + i % 2]);
    }
    if (lane_index() % 4 == 0) problem.write_normalizer(query, normalizer);
  }

  __device__ void operator()(Shared& shared) const {
    // The last rows first: under a causal mask they take longest.
    const Index tiles = ceil_div(problem.rows(), kRows);
    const Index pair = block_index() / tiles;
    const Index top = (tiles - 1 - block_index() % tiles) * kRows;
    const Index rows = at_most(problem.rows() - top, kRows);
    const Query head = problem.query(pair, top);
    const Index end = problem.reach(problem.query(pair, top + rows - 1)).end;
    const bool has_work = 16 * warp_index() < rows;
    const int own_row = 16 * warp_index() + sum_row(lane_index(), 0);
    // A row past the end repeats the last, and is not written.
    const Query own[] = {problem.query(pair, top + at_most(own_row, rows - 1)),
                         problem.query(pair, top + at_most(own_row + 8, rows - 1))};
    fill(shared.queries, rows, [&](int row) {
      return problem.q + problem.place(problem.query(pair, top + row)) * problem.key_size;
    });

    Sums sums = {};
    Normalizer normalizers[2];
    bool dropped = false;
#pragma unroll 1
    for (Index first = problem.reach(head).first; first < end; first += kKeys) {
      fill(shared.keys, end - first,
           [&](int row) { return problem.keys.at(head.batch, head.key_head, first + row); });
      sync_block();
      Scores scores = {};
      if (has_work) {
        score(shared, scores);
#pragma unroll
        for (int half = 0; half < 2; ++half)
          weigh(half, own[half], problem.reach(own[half]), first, scores, normalizers[half], sums);
      }
      sync_block();
      dropped = fill_values(shared, head, {first, end}) || dropped;
      sync_block();
      if (has_work) add_values(shared, scores, sums);
      sync_block();
    }

#pragma unroll
    for (int half = 0; half < 2; ++half) {
      normalizers[half].total = across_team(normalizers[half].total, 4, Plus{});
      if (own_row + 8 * half < rows) write(half, own[half], normalizers[half], sums);
    }
    if (any_in_block(dropped)) restore_dropped(pair, top, rows);
  }

  AttentionProblem problem;
};

template <int kHead>
void attend(const AttentionProblem& problem) {
  launch(
      problem.batches * problem.key_heads * ceil_div(problem.rows(), TiledAttention<kHead>::kRows),
      TiledAttention<kHead>{problem});
}

}  // namespace

void attend_in_tiles(const AttentionProblem& problem) {
  constexpr int kSmallHead = kLargestTiledHead / 2;
  const bool is_small = at_least(problem.key_size, problem.value_size) <= kSmallHead;
  is_small ? attend<kSmallHead>(problem) : attend<kLargestTiledHead>(problem);
}

}  // namespace nybble::cuda
