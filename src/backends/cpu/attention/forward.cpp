// Each tile of keys gives a softmax state from scratch, and states merge from left to right. A
// hidden key adds exact zeros. So neither the other queries in a call nor the split among threads
// can change a bit.

#include <cmath>
#include <limits>
#include <numbers>

#include "backends/cpu/attention/problem.h"
#include "backends/cpu/attention/products.h"
#include "backends/cpu/convert.h"
#include "backends/cpu/run.h"
#include "core/parallel.h"
#include "nybble/device.h"

namespace nybble::cpu {
namespace attention {
namespace {

static_assert(primitive::kCacheGroup == kPanel);

// Rows whose scores are held at once, in the first-level cache.
constexpr Index kGroupRows = 24;
// Not a power of two, whose rows would share the cache's sets.
constexpr Index kScoreStride = kKeyTile + kPanel;
// A task lays out each tile once for its rows, whose states stay in the second-level cache.
constexpr Index kFewestTaskRows = 48;
constexpr Index kMostTaskRows = 576;
constexpr Index kTasksForEachThread = 4;

// Where the keys and values come from: plain tensors, or a cache.
struct Source {
  const Array& keys;
  const Array& values;
  bool is_cache;
  const Array* scales = nullptr;  // Those of an int8 cache.
};

// Hands the tiles of a source to the products, in a layout that they take.
class TileLoader {
 public:
  TileLoader(const Source& source, Precision precision, Index rows)
      : source_(source),
        key_size_(source.keys.shape[3]),
        value_size_(round_up(source.values.shape[3], kPanel)) {
    // For few rows, as when generating, widening a tile first does not pay.
    in_place_ = source.is_cache && (source.keys.dtype == DType::kFloat32 ||
                                    (rows < kGroupRows && precision == Precision::kFloat));
    if (!in_place_) copy_ = Scratch<float>(kKeyTile * (key_size_ + value_size_));
  }

  void load(Index head, Span keys, Dots& scores, KeySums& sums) const {
    const auto use = [&]<class T>(const T* key_panels, const T* value_rows) {
      scores.set_keys(Right<T>{key_panels, kPanel, key_size_ * kPanel}, keys);
      sums.set_terms(value_rows, keys);
    };
    if (in_place_) {
      // Memory stays busy: the values arrive during the scores, and the next keys during the sums.
      scores.fetch_meanwhile(source_.values.data() + slot(head, keys) * source_.values.row_bytes());
      sums.fetch_meanwhile(source_.keys.data() +
                           (slot(head, keys) + keys.size()) * source_.keys.row_bytes());
    }
    const bool halves = source_.keys.dtype == DType::kFloat16;
    if (in_place_ && source_.scales != nullptr) {
      scores.set_keys(coded_keys(head, keys), keys);
      sums.set_terms(coded_values(head, keys), keys);
    } else if (in_place_ && halves) {
      use(cached<Float16>(source_.keys, head, keys), cached<Float16>(source_.values, head, keys));
    } else if (in_place_) {
      use(cached<float>(source_.keys, head, keys), cached<float>(source_.values, head, keys));
    } else {
      float* value_rows = copy_.data() + kKeyTile * key_size_;
      copy(head, keys, copy_.data(), value_rows);
      use(copy_.data(), value_rows);
    }
  }

 private:
  void copy(Index head, Span keys, float* key_panels, float* value_rows) const {
    if (source_.scales != nullptr) {
      const AttentionKernels& loops = *kernels().attention;
      loops.decode_keys(coded_keys(head, keys), key_size_, keys.panels(), key_panels);
      loops.decode_values(coded_values(head, keys), keys.size(), value_size_ / kPanel, value_rows);
    } else if (source_.is_cache) {
      convert({cached<Float16>(source_.keys, head, keys), DType::kFloat16},
              {key_panels, DType::kFloat32}, keys.panels() * kPanel * key_size_);
      convert({cached<Float16>(source_.values, head, keys), DType::kFloat16},
              {value_rows, DType::kFloat32}, keys.size() * value_size_);
    } else {
      KeyRows(source_.keys, head, keys.first).transpose(keys.size(), key_panels);
      KeyRows(source_.values, head, keys.first).copy(keys.size(), value_rows);
    }
  }

  template <class T>
  const T* cached(const Array& cache, Index head, Span keys) const {
    return cache.data<T>() + slot(head, keys) * cache.shape[3];
  }

  CodedKeys coded_keys(Index head, Span keys) const {
    return {
        {cached<std::int8_t>(source_.keys, head, keys), kPanel, key_size_ * kPanel},
        {source_.scales->data<float>() + slot(head, keys) * blocks(), kPanel, blocks() * kPanel}};
  }

  CodedValues coded_values(Index head, Span keys) const {
    const float* scales = source_.scales->data<float>() + source_.scales->size() / 2;
    return {{cached<std::int8_t>(source_.values, head, keys), value_size_},
            scales + slot(head, keys) * blocks(),
            blocks()};
  }

  Index slot(Index head, Span keys) const { return head * source_.values.shape[2] + keys.first; }
  Index blocks() const { return row_length(source_.scales->shape) / kPanel; }

  Source source_;
  Index key_size_;
  Index value_size_;
  bool in_place_;
  Scratch<float> copy_;
};

class Forward {
 public:
  Forward(const Problem& problem, const Array& q, const Source& source, Arrays out)
      : problem_(problem),
        q_(q),
        source_(source),
        out_(out),
        value_size_(round_up(source.values.shape[3], kPanel)),
        state_size_(value_size_ + kPanel) {}

  void run() const {
    const Index heads = problem_.heads();
    const Span rows = problem_.rows();
    const Index wanted_tasks = kTasksForEachThread * threads();
    const Index most_blocks = ceil_div(rows.size(), kFewestTaskRows);
    const Span seen = problem_.keys_seen_by(rows).aligned(kKeyTile);
    if (heads * most_blocks < wanted_tasks && seen.size() > most_blocks * kKeyTile) {
      for_pieces(rows, kFewestTaskRows, [&](Span block) { run_by_tiles(block, seen); });
      return;
    }

    const Index share = round_up(ceil_div(rows.size(), ceil_div(wanted_tasks, heads)), kGroupRows);
    const Index block_rows = std::clamp(share, kFewestTaskRows, kMostTaskRows);
    const Index blocks = ceil_div(rows.size(), block_rows);
    parallel_for(heads * blocks, [&](Index task) {
      // Under a causal mask the last rows see the most, so they start first.
      const Index end = rows.end - task / heads * block_rows;
      const Span block = Span{end - block_rows, end}.within(rows);
      const Scratch<Row> described(block.size());
      const auto own = problem_.describe(task % heads, block, described.data());
      const Scratch<float> states(block.size() * state_size_);
      attend(task % heads, own, problem_.keys(), states.data());
      finish(own, states.data());
    });
  }

 private:
  // With few rows and heads, as when generating, threads share out the tiles.
  void run_by_tiles(Span rows, Span keys) const {
    const Index heads = problem_.heads();
    const Index tiles = ceil_div(keys.size(), kKeyTile);
    const Scratch<float> memory(heads * tiles * rows.size() * state_size_);
    const auto states = [&](Index head, Index tile) {
      return memory.data() + (head * tiles + tile) * rows.size() * state_size_;
    };
    // A task takes neighbouring tiles, since each fetches the keys of the next.
    const Index tasks = std::min<Index>(heads * tiles, threads());
    parallel_for(tasks, [&](Index task) {
      for (Index i = task * heads * tiles / tasks; i < (task + 1) * heads * tiles / tasks; ++i) {
        const Index head = i / tiles;
        Row described[kFewestTaskRows];
        attend(head, problem_.describe(head, rows, described),
               keys.piece(keys.first / kKeyTile + i % tiles, kKeyTile), states(head, i % tiles));
      }
    });
    for (Index head = 0; head < heads; ++head) {
      for (Index tile = 1; tile < tiles; ++tile)
        loops_.merge({states(head, 0), rows.size(), value_size_}, states(head, tile));
      Row described[kFewestTaskRows];
      finish(problem_.describe(head, rows, described), states(head, 0));
    }
  }

  // Those of `keys` that some of `rows` see, in whole panels from the front.
  static Span seen_by(std::span<const Row> rows, Span keys) {
    return Span{rows.front().keys.first, rows.back().keys.end}.within(keys).aligned(kPanel);
  }

  // Writes the states of `rows` over `keys`.
  void attend(Index head, std::span<const Row> rows, Span keys, float* states) const {
    const Index count = std::ssize(rows);
    std::fill_n(states, count * state_size_, 0.F);
    for (Index row = 0; row < count; ++row)
      states[row * state_size_ + value_size_ + kPeak] = -std::numeric_limits<float>::infinity();

    const Precision precision = problem_.params().precision;
    const Index group_rows = std::min(count, kGroupRows);
    Dots dots(precision, q_.shape[3], count, problem_.score_factor());
    dots.set_rows(
        problem_.gather(q_, rows, Scratch<float>(count * round_up(q_.shape[3], kPanel)).data()));
    KeySums sums(precision, value_size_, group_rows);
    const TileLoader loader(source_, precision, count);
    const Scratch<float> memory(group_rows * (kScoreStride + state_size_));
    float* scores = memory.data();
    float* next = scores + group_rows * kScoreStride;

    for_pieces(seen_by(rows, keys), kKeyTile, [&](Span tile) {
      loader.load(head, tile, dots, sums);
      for_pieces({0, count}, kGroupRows, [&](Span group) {
        const auto own = rows.subspan(group.first, group.size());
        const Span seen = seen_by(own, tile);
        if (seen.empty()) return;
        const Index width = seen.panels() * kPanel;
        dots.compute(group, seen, scores, kScoreStride);
        problem_.mask(own, seen, scores, kScoreStride);
        loops_.weigh(scores, kScoreStride, width, {next, group.size(), value_size_});
        sums.compute({scores, kScoreStride, group.size(), width}, seen, next, state_size_);
        loops_.merge({states + group.first * state_size_, group.size(), value_size_}, next);
      });
    });
  }

  void finish(std::span<const Row> rows, const float* state) const {
    const Index size = out_[0]->shape[3];
    for (const Row& row : rows) {
      const float peak = state[value_size_ + kPeak];
      const float total = state[value_size_ + kTotal];
      // A row that sees no key gives zeros.
      const Normalizer normalizer = total == 0 ? Normalizer{0, 0} : Normalizer{peak, 1 / total};
      std::transform(state, state + size, out_[0]->data<float>() + problem_.by_query(row) * size,
                     [factor = normalizer.factor](float sum) { return sum * factor; });
      if (out_.size() > 1) {
        const Index index = problem_.by_head(row);
        out_[1]->data<float>()[index] =
            static_cast<float>(peak * std::numbers::ln2 + std::log(total));
        out_[2]->data<Normalizer>()[index] = normalizer;
      }
      state += state_size_;
    }
  }

  const AttentionKernels& loops_ = *kernels().attention;
  const Problem& problem_;
  const Array& q_;
  Source source_;
  Arrays out_;
  Index value_size_;
  Index state_size_;
};

}  // namespace
}  // namespace attention

void run(const primitive::Attention& params, Arrays in, Arrays out) {
  const Array& k = *in[1];
  const attention::Problem problem(params, *in[0], k.shape[2], k.shape[1], in[3]);
  attention::Forward(problem, *in[0], {k, *in[2], false}, out).run();
}

void run(const primitive::CachedAttention& params, Arrays in, Arrays out) {
  const Array& keys = *in[1];
  const attention::Problem problem(params.attention, *in[0], keys.shape[1], params.length, in[3]);
  attention::Forward(problem, *in[0], {keys, *in[2], true, in[4]}, out).run();
}

}  // namespace nybble::cpu
