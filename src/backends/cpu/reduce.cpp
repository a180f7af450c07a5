// A reduction folds the second half of its rows onto the first with an elementwise loop, until one
// is left. That is pairwise summation, vectorized along any axis, in an order fixed by the shape.

#include <algorithm>
#include <cstring>

#include "backends/cpu/loops.h"
#include "backends/cpu/run.h"
#include "core/host_memory.h"
#include "core/parallel.h"

namespace nybble::cpu {
namespace {

constexpr Index kTileElements = 8192;
constexpr Index kTileColumns = 256;

struct Folder {
  Loop loop;
  Index item;

  void combine(const std::byte* a, const std::byte* b, std::byte* out, Index count) const {
    const void* const operands[] = {a, b};
    loop(operands, out, count);
  }

  // Reduces `rows` rows of `columns` values, `stride` values apart, into `out`.
  void fold(const std::byte* in, Index rows, Index columns, Index stride, std::byte* out) const {
    alignas(64) std::byte buffer[(kTileElements / 2 + kTileColumns) * itemsize(DType::kComplex128)];
    const Index row_bytes = columns * item;
    for (; rows > 1; rows -= rows / 2, in = buffer, stride = columns) {
      const Index pairs = rows / 2;
      const std::byte* upper = in + (rows - pairs) * stride * item;
      const Index together = stride == columns ? pairs : 1;
      for (Index row = 0; row < pairs; row += together) {
        combine(in + row * stride * item, upper + row * stride * item, buffer + row * row_bytes,
                together * columns);
      }
      if (rows % 2 == 1 && in != buffer) {
        std::memcpy(buffer + pairs * row_bytes, in + pairs * stride * item,
                    static_cast<std::size_t>(row_bytes));
      }
    }
    std::memcpy(out, in, static_cast<std::size_t>(row_bytes));
  }

  // [outer, rows, width] -> [outer, width]. Long axes take several rounds, each over tiles.
  void reduce(const std::byte* in, Index outer, Index rows, Index width, std::byte* out) const {
    const Index tile_columns = std::min(width, kTileColumns);
    const Index tile_rows = kTileElements / tile_columns;
    const Index row_tiles = ceil_div(rows, tile_rows);
    const Index column_tiles = ceil_div(width, tile_columns);
    const HostMemory partial =
        row_tiles > 1 ? HostMemory(outer * row_tiles * width * item) : HostMemory();
    std::byte* target = row_tiles > 1 ? partial.data() : out;

    parallel_ranges(outer * row_tiles * column_tiles, std::min(rows, tile_rows) * tile_columns,
                    [&](Index begin, Index end) {
                      for (Index tile = begin; tile < end; ++tile) {
                        const Index column = tile % column_tiles * tile_columns;
                        const Index band = tile / column_tiles;
                        const Index row = band % row_tiles * tile_rows;
                        fold(in + ((band / row_tiles * rows + row) * width + column) * item,
                             std::min(tile_rows, rows - row),
                             std::min(tile_columns, width - column), width,
                             target + (band * width + column) * item);
                      }
                    });
    if (row_tiles > 1) reduce(target, outer, row_tiles, width, out);
  }
};

}  // namespace

void run(const primitive::Reduce& params, Arrays in, Arrays out) {
  const Array& x = *in[0];
  const Folder folder{binary_loop(params.op, x.dtype), itemsize(x.dtype)};
  folder.reduce(x.data(), x.shape[0], x.shape[1], x.shape[2], out[0]->data());
}

}  // namespace nybble::cpu
