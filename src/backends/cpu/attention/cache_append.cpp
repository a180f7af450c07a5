#include <algorithm>
#include <cstring>

#include "backends/cache_scales.h"
#include "backends/cpu/convert.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/run.h"
#include "core/parallel.h"

namespace nybble::cpu {
namespace {

using primitive::kCacheGroup;

static_assert(primitive::kCacheBlock == kBlock);

// Converts in runs first, because only contiguous conversions are vectorized.
void write_key(const float* key, Index size, std::byte* out, DType dtype) {
  constexpr Index kRun = 128;
  alignas(64) std::byte converted[kRun * sizeof(float)];
  for (Index first = 0; first < size; first += kRun) {
    const Index count = std::min(kRun, size - first);
    convert({key + first, DType::kFloat32}, {converted, dtype}, count);
    convert({converted, dtype}, {out + first * kCacheGroup * itemsize(dtype), dtype, kCacheGroup},
            count);
  }
}

// Both the codes and the scales are written `step` apart.
void write_codes(const float* x, Index size, std::byte* codes, float* scales, Index step) {
  for (Index first = 0; first < size; first += kBlock) {
    const Index count = std::min(kBlock, size - first);
    Int8Block block{};
    kernels().round_row(x + first, count, &block);
    for (Index i = 0; i < count; ++i)
      codes[(first + i) * step] = static_cast<std::byte>(block.codes[i]);
    scales[first / kBlock * step] = block.scale;
  }
}

}  // namespace

void run(const primitive::CacheAppend& params, Arrays in, Arrays out) {
  const Array& k = *in[0];
  const Array& v = *in[1];
  const Array& keys = *out[0];
  const Array& values = *out[1];
  const Index count = k.shape[1];
  const Index heads = k.shape[2];
  const Index key_size = k.shape[3];
  const Index value_size = v.shape[3];
  const Index item = itemsize(keys.dtype);
  const Index blocks = primitive::cache_blocks(key_size, value_size);

  const auto append = [&](Index head, Index i) {
    const Index source = (head / heads * count + i) * heads + head % heads;
    const float* key = k.data<float>() + source * key_size;
    const float* value = v.data<float>() + source * value_size;
    const Index slot = head * values.shape[2] + params.position + i;
    const Index lane = slot % kCacheGroup;

    // Attention reads whole groups and rows, so their unused parts must hold numbers.
    std::byte* group = keys.data() + (slot - lane) * key_size * item;
    std::byte* row = values.data() + slot * values.row_bytes();
    if (lane == 0) std::fill_n(group, kCacheGroup * key_size * item, std::byte{0});
    std::fill(row + value_size * item, row + values.row_bytes(), std::byte{0});

    if (keys.dtype == DType::kInt8) {
      float* key_scales = out[2]->data<float>() + (slot - lane) * blocks;
      float* value_scales = out[2]->data<float>() + out[2]->size() / 2 + slot * blocks;
      if (lane == 0) std::fill_n(key_scales, kCacheGroup * blocks, 0.F);
      write_codes(key, key_size, group + lane, key_scales + lane, kCacheGroup);
      write_codes(value, value_size, row, value_scales, 1);
    } else {
      write_key(key, key_size, group + lane * item, keys.dtype);
      convert({value, DType::kFloat32}, {row, values.dtype}, value_size);
    }
  };

  // A group's positions share memory, so one task writes them all.
  const Index skipped = params.position % kCacheGroup;
  const Index groups = ceil_div(skipped + count, kCacheGroup);
  const Index group_cost = std::min(count, kCacheGroup) * (key_size + value_size);
  parallel_ranges(k.shape[0] * heads * groups, group_cost, [&](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) {
      const Index first = task % groups * kCacheGroup - skipped;
      for (Index i = std::max<Index>(first, 0); i < std::min(first + kCacheGroup, count); ++i)
        append(task / groups, i);
    }
  });
}

}  // namespace nybble::cpu
