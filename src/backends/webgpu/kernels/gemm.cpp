#include "backends/webgpu/kernels/gemm.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "backends/webgpu/arrays.h"
#include "backends/webgpu/dispatch.h"
#include "backends/webgpu/kernels/elementwise.h"
#include "backends/webgpu/kernels/gemm_operands.h"
#include "backends/webgpu/kernels/movement.h"

namespace nybble::webgpu {
namespace {

// Up to here, reading b again for every four rows is less work than a tile that is mostly empty.
constexpr Index kFewRows = 8;
// A product with fewer workgroups than this is also cut along its depth, to fill the device.
constexpr Index kEnoughWorkgroups = 128;

// How one of the two kernels divides a product.
struct Tiling {
  bool is_few_rows;
  Index lanes;
  Index rows;
  Index columns;
  Index shortest_slice;  // Of the depth, that is worth a workgroup.
  Index longest_slice;   // That keeps within the limit on loops.
};

constexpr Tiling kTiles{.is_few_rows = false,
                        .lanes = 128,
                        .rows = 64,
                        .columns = 64,
                        .shortest_slice = 512,
                        .longest_slice = 16384};

Tiling tiling_for(const Gemm& gemm, Index rows) {
  if (rows > kFewRows || gemm.b_is_turned) return kTiles;
  // A lane takes about four chunks of a short row, so that few lanes are idle.
  const Index wanted = ceil_div(gemm.a.shape.back(), 4 * chunk_depth(gemm.sums));
  const Index team = std::bit_ceil(static_cast<unsigned>(std::min<Index>(wanted, 32)));
  return {.is_few_rows = true,
          .lanes = 256,
          .rows = 4,
          .columns = 256 / team,
          .shortest_slice = 16384,
          .longest_slice = 65536};
}

Index slice_depth(const Tiling& tiling, Index depth, Index tiles) {
  constexpr Index kLongestStep = 64;
  const Index useful = std::min(kEnoughWorkgroups / tiles, depth / tiling.shortest_slice);
  const Index slices = std::max({Index{1}, useful, ceil_div(depth, tiling.longest_slice)});
  return std::max(round_up(ceil_div(depth, slices), kLongestStep), kLongestStep);
}

Index rows_of(const Array& matrices) { return matrices.shape[matrices.ndim() - 2]; }

// Takes the binding of an absent operand and is never read, so that one shader serves both cases.
Array stand_in(const Array& any, DType dtype) {
  return {any.buffer, 0, {std::min<Index>(any.size(), 1), 1}, {0, 0}, dtype};
}

// Adds `slices`, [1, S, size], in a fixed order, and converts the result into the memory of `y`.
void add_slices(const Array& slices, const Array& y) {
  const Array flat{y.buffer, y.offset, {1, y.size()}, {y.size(), 1}, y.dtype};
  Array sums{slices.buffer, slices.offset, flat.shape, flat.strides, slices.dtype};
  if (slices.shape[1] > 1) {
    sums = y.dtype == slices.dtype ? flat : scratch(y, flat.shape, slices.dtype);
    run(primitive::Reduce{primitive::BinaryOp::kAdd}, std::array{&slices},
        std::array{&std::as_const(sums)});
  }
  if (y.dtype != slices.dtype) copy(sums, flat);
}

// Runs the jobs of `list`, [jobs, 5], or else every row. The longest has `depth` terms.
void launch(Gemm& gemm, const Tiling& tiling, Index depth, const std::optional<Array>& list = {}) {
  const Array& y = gemm.y;
  const Index rows = rows_of(y);
  const Index jobs =
      list ? list->shape[0] : row_count(y.shape) / rows * ceil_div(rows, tiling.rows);
  const Index column_tiles = ceil_div(y.shape.back(), tiling.columns);
  const Index slice = slice_depth(tiling, depth, jobs * column_tiles);
  const Index cuts = std::max<Index>(ceil_div(depth, slice), 1);
  // Slices take turns if one fills the device, since a y for each might not fit.
  const Index turns = jobs * column_tiles >= kEnoughWorkgroups ? cuts : 1;
  const Index slices = cuts / turns;

  // Narrower results are converted afterwards, a word at a time, which takes no atomic operations.
  const DType dtype = dtype_of(gemm.sums);
  const bool writes_y = slices == 1 && y.dtype == dtype;
  const Array sums = writes_y ? y : scratch(y, {1, slices, y.size()}, dtype);
  const Array bias = gemm.bias.value_or(stand_in(gemm.a, dtype));
  const Array listed = list.value_or(stand_in(gemm.a, DType::kInt32));

  Dispatch dispatch(tiling.is_few_rows ? "products/few_rows.wgsl" : "products/tiled.wgsl");
  if (tiling.is_few_rows) {
    bind_as_chunks(dispatch, gemm);
    // Eight chunks of 4-bit codes are one cache line.
    const Index team = tiling.lanes / tiling.columns;
    dispatch.param("team", team).param("run", lies_turned(gemm.b) ? 1 : std::min<Index>(team, 8));
  } else {
    bind_as_tiles(dispatch, gemm);
  }
  describe_matrices(dispatch.input("bias", &bias), "bias", bias, gemm);
  describe_matrices(dispatch.output("y", &sums), "y", y, gemm);
  dispatch.input("list", &listed)
      .param("has_list", list ? 1 : 0)
      .param("has_bias", gemm.bias ? 1 : 0)
      .param("jobs", jobs)
      .param("rows", rows)
      .param("tile_rows", tiling.rows)
      .param("columns", y.shape.back())
      .param("tile_columns", tiling.columns)
      .param("column_tiles", column_tiles)
      .param("depth", depth)
      .param("slice_depth", slice)
      .param("y_size", y.size());
  for (Index turn = 0; turn < turns; ++turn)
    Dispatch(dispatch).param("turn", turn).run(slices * jobs * column_tiles, tiling.lanes);
  if (!writes_y) add_slices(sums, y);
}

// A matrix times a few vectors is the transpose of a product of few rows.
void put_few_columns_first(Gemm& gemm) {
  const bool can_swap = gemm.b.is_plain() && gemm.a.ndim() == gemm.b.ndim();
  if (!can_swap || rows_of(gemm.y) <= kFewRows || gemm.y.shape.back() > kFewRows) return;
  std::swap(gemm.a, gemm.b);
  gemm.y = transposed(gemm.y);
  if (gemm.bias) gemm.bias = transposed(*gemm.bias);
}

}  // namespace

void Gemm::turn_b() {
  if (b.is_plain()) {
    b = transposed(b);
  } else {
    b_is_turned = !b_is_turned;
  }
}

void multiply(Gemm gemm) {
  if (gemm.y.size() == 0) return;
  put_few_columns_first(gemm);
  launch(gemm, tiling_for(gemm, rows_of(gemm.y)), gemm.a.shape.back());
}

void multiply(Gemm gemm, std::span<const GemmPart> parts) {
  if (gemm.y.size() == 0) return;
  const auto terms = [](const GemmPart& part) { return part.end_depth - part.depth; };
  const auto [shortest, longest] = std::ranges::minmax(parts, {}, terms);
  // Chunks cannot start or end inside a row.
  const Tiling tiling = terms(shortest) < gemm.a.shape.back()
                            ? kTiles
                            : tiling_for(gemm, row_count(gemm.y.shape) / std::ssize(parts));

  std::vector<std::uint32_t> words;
  for (const auto& [matrix, first, end, depth, end_depth] : parts) {
    for (Index row = first; row < end; row += tiling.rows) {
      for (const Index word : {matrix, row, std::min(row + tiling.rows, end), depth, end_depth})
        words.push_back(static_cast<std::uint32_t>(word));
    }
  }
  const Array list = scratch(gemm.y, {std::ssize(words) / 5, 5}, DType::kInt32);
  send(words.data(), list);
  launch(gemm, tiling, terms(longest), list);
}

void multiply_runs(Gemm gemm, const Array& counts) {
  if (gemm.y.size() == 0) return;
  const Index rows = rows_of(gemm.y);
  const Index depth = gemm.a.shape.back();
  const Tiling tiling = tiling_for(gemm, ceil_div(rows, counts.size()));
  // Each run, and the rest, may end in a partial tile.
  const Index jobs = std::min(rows, rows / tiling.rows + counts.size() + 1);
  const Array list = scratch(gemm.y, {jobs, 5}, DType::kInt32);
  Dispatch("products/list_jobs.wgsl")
      .param("matrices", counts.size())
      .param("rows", rows)
      .param("tile_rows", tiling.rows)
      .param("depth", depth)
      .input("counts", &counts)
      .output("list", &list)
      .run_each(jobs);
  launch(gemm, tiling, depth, list);
}

}  // namespace nybble::webgpu
