// The one tensor-core product. What it multiplies, and how, is a kind from tile_math.cuh.

#include "backends/cuda/kernels/gguf_types.cuh"
#include "backends/cuda/kernels/products.cuh"
#include "backends/cuda/kernels/run.h"
#include "backends/cuda/kernels/tile_math.cuh"

namespace nybble::cuda {
namespace {

constexpr int kTile = 128;

// An operand's rows as bytes.
struct TileOperand {
  explicit TileOperand(const Array& x) : matrices(x), item(itemsize(x.dtype)) {}

  Matrices matrices;
  Index item;
};

// A block makes 128 by 128 of the result. While its warps multiply one stage of K, the next two are
// on their way to shared memory.
template <class Math>
struct TiledProduct {
  using Sum = typename Math::Sum;
  using Row = SharedRow<typename Math::Stage>;
  static constexpr int kThreads = kTile / kWarpRows * (kTile / kWarpColumns) * kWarp;
  static constexpr int kBlocksTogether = Math::kBlocksTogether;
  static constexpr int kStages = 3;
  static constexpr int kStageBytes = sizeof(typename Math::Stage);
  static constexpr int kPieces = kStageBytes / 16;
  union Shared {
    Row stages[kStages][2][kTile];
    Sum sums[kTile][kTile + 8];
  };

  struct Source {
    const std::byte* first;
    Index stride;
    int rows;
  };

  __device__ static Source source_of(const TileOperand& operand, Index batch, Index first,
                                     Index rows) {
    const Matrix matrix = operand.matrices[batch];
    return {matrix.values.as<std::byte>() + matrix.offset(first, 0) * operand.item,
            matrix.row_stride * operand.item, static_cast<int>(at_most(rows - first, kTile))};
  }

  __device__ void fetch(Row* to, const Source& from, Index stage) const {
    const std::byte* start = from.first + stage * kStageBytes;
    const auto remaining = static_cast<int>(at_most(row_bytes - stage * kStageBytes, kStageBytes));
#pragma unroll
    for (int round = 0; round < kTile * kPieces / kThreads; ++round) {
      const int row = (round * kThreads + thread_index()) / kPieces;
      const int byte = (round * kThreads + thread_index()) % kPieces * 16;
      const int bytes = row < from.rows ? at_least(at_most(remaining - byte, 16), 0) : 0;
      start_copy(reinterpret_cast<std::byte*>(&to[row]) + byte,
                 bytes > 0 ? start + row * from.stride + byte : start, bytes);
    }
  }

  __device__ void operator()(Shared& shared) const {
    // Blocks that run together take a squarish patch of tiles, whose operands the L2 cache holds.
    constexpr Index kPatchRows = 8;
    const Index across = ceil_div(result.columns, kTile);
    const Index down = ceil_div(result.rows, kTile);
    const Index batch = block_index() / (across * down);
    const Index band = block_index() % (across * down) / (kPatchRows * across);
    const Index inside = block_index() % (across * down) - band * kPatchRows * across;
    const Index height = at_most(down - band * kPatchRows, kPatchRows);
    const Index top = (band * kPatchRows + inside % height) * kTile;
    const Index left = inside / height * kTile;

    const Source rows = source_of(a, batch, top, result.rows);
    const Source columns = source_of(b, batch, left, result.columns);
    const int warp_row = warp_index() / (kTile / kWarpColumns) * kWarpRows;
    const int warp_column = warp_index() % (kTile / kWarpColumns) * kWarpColumns;
    const bool has_work = warp_row < rows.rows && warp_column < columns.rows;
    const auto stages = static_cast<int>(ceil_div(row_bytes, kStageBytes));

    WarpSums<Sum> sums = {};
#pragma unroll 1
    for (int stage = 1 - kStages; stage < stages; ++stage) {
      await_copies<kStages - 2>();
      sync_block();  // This stage is there, and the one before is done with.
      if (const int next = stage + kStages - 1; next < stages) {
        fetch(shared.stages[next % kStages][0], rows, next);
        fetch(shared.stages[next % kStages][1], columns, next);
      }
      end_copy_group();
      if (stage < 0 || !has_work) continue;
      Math::multiply(&shared.stages[stage % kStages][0][warp_row],
                     &shared.stages[stage % kStages][1][warp_column], sums);
    }
    sync_block();

    // Through shared memory, so that neighbouring lanes write neighbouring values.
#pragma unroll
    for (int i = 0; i < kFragmentsDown * kFragmentsAcross * 4; ++i) {
      const int down_by = i / 4 / kFragmentsAcross;
      const int across_by = i / 4 % kFragmentsAcross;
      shared.sums[warp_row + 16 * down_by + sum_row(lane_index(), i % 4)]
                 [warp_column + 8 * across_by + sum_column(lane_index(), i % 4)] =
          sums[down_by][across_by][i % 4];
    }
    sync_block();
    const int column = thread_index() % kTile;
    if (column >= columns.rows) return;
    const Result::Writer writer = result[batch];
#pragma unroll 1
    for (int row = thread_index() / kTile; row < rows.rows; row += kThreads / kTile)
      put(writer, top + row, left + column, shared.sums[row][column]);
  }

  __device__ void put(const Result::Writer& writer, Index row, Index column, Sum sum) const {
    if constexpr (std::floating_point<Sum>) {
      writer.put(row, column, sum);
    } else if (row_scales != nullptr) {
      writer.put(row, column, scaled_sum(sum, row_scales[row], column_scales[column]));
    } else {
      writer.put(row, column, Index{sum});
    }
  }

  TileOperand a;
  TileOperand b;
  Index row_bytes;
  Result result;
  const float* row_scales;
  const float* column_scales;
};

template <class Math>
void multiply(const CodeRows& a, const CodeRows& b, const Result& result) {
  launch(result.batches * ceil_div(result.rows, kTile) * ceil_div(result.columns, kTile),
         TiledProduct<Math>{TileOperand(a.bytes), TileOperand(b.bytes), a.bytes.row_bytes(), result,
                            device_data<float>(address_of(a.scales)),
                            device_data<float>(address_of(b.scales))});
}

template <Element kLeft>
void multiply_fp8(const CodeRows& a, const CodeRows& b, Element b_element, const Result& result) {
  b_element == Element::kE4M3 ? multiply<ScaledMath<Fp8Steps<kLeft, Element::kE4M3>>>(a, b, result)
                              : multiply<ScaledMath<Fp8Steps<kLeft, Element::kE5M2>>>(a, b, result);
}

}  // namespace

bool has_fp8_instructions() {
  using Steps = Fp8Steps<Element::kE4M3, Element::kE4M3>;
  return architecture_of<TiledProduct<ScaledMath<Steps>>>() >= 89;
}

void multiply_tiles(const Array& a, const Array& b, const Result& result) {
  if (a.dtype == DType::kFloat16) multiply<DenseMath<Float16>>({a}, {b}, result);
  if (a.dtype == DType::kBFloat16) multiply<DenseMath<BFloat16>>({a}, {b}, result);
  if (a.dtype == DType::kInt8) multiply<DenseMath<std::int8_t>>({a}, {b}, result);
}

void multiply_plane_tiles(const Array& a, const Array& b, const Result& result) {
  multiply<PlaneMath>({a}, {b}, result);
}

void multiply_level_tiles(const CodeRows& a, const CodeRows& b, const Encoding& encoding,
                          const Result& result) {
  if (b.scales) {
    multiply<DenseMath<std::int8_t>>(a, b, result);
  } else if (encoding.family() == Family::kGguf) {
    gguf_types::visit(*encoding.format, [&]<class Type>(Type /*type*/) {
      multiply<ScaledMath<LevelSteps<Type::kValuesPerScale / kRun, Type::kHasOffsets>>>(a, b,
                                                                                        result);
    });
  } else if (encoding.block.columns % (2 * kRun) == 0) {
    multiply<ScaledMath<LevelSteps<2, false>>>(a, b, result);
  } else {
    multiply<ScaledMath<LevelSteps<1, false>>>(a, b, result);
  }
}

void multiply_fp8_tiles(const CodeRows& a, Element a_element, const CodeRows& b, Element b_element,
                        const Result& result) {
  a_element == Element::kE4M3 ? multiply_fp8<Element::kE4M3>(a, b, b_element, result)
                              : multiply_fp8<Element::kE5M2>(a, b, b_element, result);
}

}  // namespace nybble::cuda
