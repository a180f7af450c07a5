#include <algorithm>
#include <cstring>

#include "backends/cpu/convert.h"
#include "backends/cpu/run.h"
#include "core/parallel.h"

namespace nybble::cpu {
namespace {

using primitive::kCacheGroup;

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

  parallel_ranges(k.shape[0] * heads, count * (key_size + value_size), [&](Index begin, Index end) {
    for (Index head = begin; head < end; ++head) {
      for (Index i = 0; i < count; ++i) {
        const Index source = (head / heads * count + i) * heads + head % heads;
        const Index slot = head * values.shape[2] + params.position + i;
        const Index lane = slot % kCacheGroup;

        // Attention reads whole groups and rows, so their unused parts must hold numbers.
        std::byte* group = keys.data() + (slot - lane) * key_size * item;
        if (lane == 0) std::fill_n(group, kCacheGroup * key_size * item, std::byte{0});
        write_key(k.data<float>() + source * key_size, key_size, group + lane * item, keys.dtype);

        std::byte* row = values.data() + slot * values.row_bytes();
        convert({v.data<float>() + source * value_size, DType::kFloat32}, {row, values.dtype},
                value_size);
        std::fill(row + value_size * item, row + values.row_bytes(), std::byte{0});
      }
    }
  });
}

}  // namespace nybble::cpu
