// Attention over a cache. Each tile of keys gives a softmax state from scratch, and states merge
// from left to right. So neither the other queries in a call nor the split among threads can
// change a bit.

#include <algorithm>
#include <limits>
#include <numbers>

#include "backends/cpu/attention/kernels.h"
#include "backends/cpu/convert.h"
#include "backends/cpu/run.h"
#include "core/host_memory.h"
#include "core/parallel.h"
#include "nybble/device.h"

namespace nybble::cpu {
namespace {

static_assert(primitive::kCacheGroup == kPanel);

constexpr Index kBlockRows = 96;
// From this many rows on, it pays to widen a float16 tile once.
constexpr Index kWidenedRows = 24;

// The query heads that share a key head are rows of one problem, ordered by position and then by
// head, so that a tile is read once for all of them.
class AttentionKernel {
 public:
  AttentionKernel(const primitive::CachedAttention& params, Arrays in, const Array& out)
      : params_(params),
        q_(*in[0]),
        keys_(*in[1]),
        values_(*in[2]),
        mask_(in[3]),
        out_(out),
        heads_(keys_.shape[0] * keys_.shape[1]),
        group_(q_.shape[2] / keys_.shape[1]),
        rows_(q_.shape[1] * group_),
        key_size_(q_.shape[3]),
        value_size_(values_.shape[3]),
        state_size_(attention_state_size(value_size_)) {}

  void run() const {
    const Index blocks = ceil_div(rows_, kBlockRows);
    const Index tiles = ceil_div(params_.length, kKeyTile);
    if (blocks == 1 && tiles > 1 && heads_ < Index{4} * threads()) {
      run_by_tiles(tiles);
      return;
    }
    // Under a causal mask the last blocks are the longest, so they start first.
    parallel_for(heads_ * blocks, [&](Index task) {
      const Index first = (blocks - 1 - task / heads_) * kBlockRows;
      run_block({task % heads_, first, std::min(kBlockRows, rows_ - first)});
    });
  }

 private:
  struct Block {
    Index head;  // Counts key heads through the whole batch.
    Index first;
    Index rows;
  };

  // Where a row stands in [B, R, Hq].
  struct Place {
    Index batch;
    Index query;
    Index head;
  };

  Place place(const Block& block, Index row) const {
    const Index key_heads = keys_.shape[1];
    return {block.head / key_heads, (block.first + row) / group_,
            block.head % key_heads * group_ + (block.first + row) % group_};
  }

  static Index offset(const Array& array, const Place& at) {
    return ((at.batch * array.shape[1] + at.query) * array.shape[2] + at.head) * array.shape[3];
  }

  // How many keys a row sees. The last query lines up with the last key.
  Index visible(const Block& block, Index row) const {
    if (!params_.attention.causal) return params_.length;
    return std::max<Index>((block.first + row) / group_ + 1 + params_.length - q_.shape[1], 0);
  }

  static HostMemory floats(Index count) { return HostMemory(count * Index{sizeof(float)}); }

  HostMemory scaled_queries(const Block& block) const {
    HostMemory scaled = floats(block.rows * key_size_);
    const auto scale = static_cast<float>(params_.attention.scale * std::numbers::log2e);
    for (Index row = 0; row < block.rows; ++row) {
      const float* query = q_.data<float>() + offset(q_, place(block, row));
      std::transform(query, query + key_size_, scaled.data<float>() + row * key_size_,
                     [scale](float value) { return value * scale; });
    }
    return scaled;
  }

  // The lowest finite float overflows to minus infinity here, and so hides its key too.
  void load_bias(const Block& block, Index first_key, Index count, float* bias) const {
    const Strides& strides = mask_->strides;
    for (Index row = 0; row < block.rows; ++row, bias += kKeyTile) {
      const Place at = place(block, row);
      const Index start = at.batch * strides[0] + at.head * strides[1] + at.query * strides[2] +
                          first_key * strides[3];
      convert({mask_->data() + start * itemsize(mask_->dtype), mask_->dtype, strides[3]},
              {bias, DType::kFloat32}, count);
      const bool is_bool = mask_->dtype == DType::kBool;
      std::transform(bias, bias + count, bias, [is_bool](float value) {
        if (is_bool) return value != 0 ? 0 : -std::numeric_limits<float>::infinity();
        return value * std::numbers::log2e_v<float>;
      });
    }
  }

  void attend(const Block& block, const float* queries, Index first_key, float* states) const {
    Index seen[kBlockRows];
    for (Index row = 0; row < block.rows; ++row) {
      seen[row] = std::clamp<Index>(visible(block, row) - first_key, 0, kKeyTile);
    }
    const Index count = seen[block.rows - 1];
    const Index start = (block.head * values_.shape[2] + first_key) * itemsize(keys_.dtype);
    AttentionTile tile{.queries = queries,
                       .rows = block.rows,
                       .keys = keys_.data() + start * key_size_,
                       .values = values_.data() + start * value_size_,
                       .half = keys_.dtype == DType::kFloat16,
                       .key_size = key_size_,
                       .value_size = value_size_,
                       .visible = seen};
    HostMemory widened;
    if (tile.half && block.rows >= kWidenedRows) {
      widened = floats(kKeyTile * (key_size_ + value_size_));
      auto* keys = widened.data<float>();
      float* values = keys + kKeyTile * key_size_;
      convert({tile.keys, DType::kFloat16}, {keys, DType::kFloat32},
              round_up(count, kPanel) * key_size_);
      convert({tile.values, DType::kFloat16}, {values, DType::kFloat32}, count * value_size_);
      tile.keys = keys;
      tile.values = values;
      tile.half = false;
    }
    HostMemory bias;
    if (mask_ != nullptr) {
      bias = floats(block.rows * kKeyTile);
      load_bias(block, first_key, count, bias.data<float>());
      tile.bias = bias.data<float>();
    }
    kernels().attention->attend(tile, states);
  }

  void merge(const Block& block, Index first_key, float* states, const float* next) const {
    for (Index row = 0; row < block.rows; ++row) {
      if (visible(block, row) <= first_key) continue;
      kernels().attention->merge_attention(states + row * state_size_, next + row * state_size_,
                                           value_size_);
    }
  }

  void finish(const Block& block, const float* states) const {
    for (Index row = 0; row < block.rows; ++row, states += state_size_) {
      const float total = states[value_size_ + 1];
      const float scale = total == 0 ? 0 : 1 / total;  // A row that sees no key gives zeros.
      std::transform(states, states + out_.shape[3],
                     out_.data<float>() + offset(out_, place(block, row)),
                     [scale](float sum) { return sum * scale; });
    }
  }

  void run_block(const Block& block) const {
    const HostMemory queries = scaled_queries(block);
    const HostMemory memory = floats(2 * block.rows * state_size_);
    auto* states = memory.data<float>();
    float* next = states + block.rows * state_size_;
    attend(block, queries.data<float>(), 0, states);
    for (Index key = kKeyTile; key < visible(block, block.rows - 1); key += kKeyTile) {
      attend(block, queries.data<float>(), key, next);
      merge(block, key, states, next);
    }
    finish(block, states);
  }

  // With few rows and heads, as when generating, threads share out the tiles.
  void run_by_tiles(Index tiles) const {
    const Index tile_states = rows_ * state_size_;
    const HostMemory memory = floats(heads_ * tiles * tile_states);
    const auto states = [&](Index head, Index tile) {
      return memory.data<float>() + (head * tiles + tile) * tile_states;
    };
    parallel_for(heads_ * tiles, [&](Index task) {
      const Block block{task % heads_, 0, rows_};
      const Index tile = task / heads_;
      attend(block, scaled_queries(block).data<float>(), tile * kKeyTile, states(block.head, tile));
    });
    for (Index head = 0; head < heads_; ++head) {
      const Block block{head, 0, rows_};
      for (Index tile = 1; tile < tiles; ++tile) {
        merge(block, tile * kKeyTile, states(head, 0), states(head, tile));
      }
      finish(block, states(head, 0));
    }
  }

  primitive::CachedAttention params_;
  const Array& q_;
  const Array& keys_;
  const Array& values_;
  const Array* mask_;
  const Array& out_;
  Index heads_;
  Index group_;
  Index rows_;
  Index key_size_;
  Index value_size_;
  Index state_size_;
};

}  // namespace

void run(const primitive::CachedAttention& params, Arrays in, Arrays out) {
  AttentionKernel(params, in, *out[0]).run();
}

}  // namespace nybble::cpu
