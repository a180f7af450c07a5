#include "backends/cpu/dense_product.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/blocked.h"
#include "backends/cpu/convert.h"
#include "backends/cpu/loops.h"
#include "backends/cpu/panels.h"
#include "core/host_memory.h"
#include "core/parallel.h"
#include "nybble/device.h"

namespace nybble::cpu {
namespace {

DType sum_dtype_of(DType dtype) {
  if (dtype == DType::kInt8) return DType::kInt32;
  return is_floating(dtype) || is_complex(dtype) ? widened(dtype) : DType::kInt64;
}

// Where the sums go, and what is added to them on the way.
struct Destination {
  Matrix out;
  std::optional<Matrix> bias;
  DType sum_dtype;

  Destination transposed() const {
    return {out.transposed(), bias ? std::optional(bias->transposed()) : std::nullopt, sum_dtype};
  }

  // Finishes up to kStrip columns, whose rows of sums are `stride` bytes apart.
  void store(const OutputBlock& block, std::byte* sums, Index stride) const {
    const Index count = std::min(block.columns, out.columns - block.first_column);
    if (bias) add_bias({block.first_row, block.rows, block.first_column, count}, sums, stride);
    const Index size = itemsize(out.dtype);
    std::byte* to = out.at(block.first_row, block.first_column);
    for (Index row = 0; row < block.rows; ++row, sums += stride, to += out.row_stride * size) {
      if (out.dtype == sum_dtype && out.column_stride == 1) {
        std::memcpy(to, sums, static_cast<std::size_t>(count * size));
      } else {
        convert({sums, sum_dtype}, {to, out.dtype, out.column_stride}, count);
      }
    }
  }

  void add_bias(const OutputBlock& block, std::byte* sums, Index stride) const {
    const Loop add = binary_loop(primitive::BinaryOp::kAdd, sum_dtype);
    alignas(64) std::byte terms[kStrip * 16];
    for (Index row = 0; row < block.rows; ++row, sums += stride) {
      if (row == 0 || bias->row_stride != 0) {
        convert(
            {bias->at(block.first_row + row, block.first_column), sum_dtype, bias->column_stride},
            {terms, sum_dtype}, block.columns);
      }
      const void* operands[] = {sums, terms};
      add(operands, sums, block.columns);
    }
  }
};

// Whether a tile can read `matrix` as its left operand without a copy.
bool lies_ready(const Matrix& matrix) {
  if (matrix.column_stride != 1) return false;
  if (matrix.dtype != DType::kInt8) return matrix.dtype == sum_dtype_of(matrix.dtype);
  return kernels().int8.integer.tile.row_bytes == kBlock && matrix.columns % kBlock == 0;
}

class MatrixProduct : public Product {
 public:
  MatrixProduct(const Matrix& left, const Matrix& right, const Destination& to)
      : left_(left), right_(right), to_(to) {}

  ByteRows rows_in_place() const final {
    return lies_ready(left_) ? left_.rows_from(0, 0) : ByteRows{};
  }

  void expect(const OutputBlock& block) const final {
    for (const Matrix* matrix : {&to_.out, to_.bias ? &*to_.bias : nullptr}) {
      if (matrix == nullptr || matrix->column_stride != 1 || matrix->row_stride == 0) continue;
      fetch_rows(matrix->rows_from(block.first_row, block.first_column), block.rows,
                 block.columns * itemsize(matrix->dtype));
    }
  }

  void store(const OutputBlock& block, void* sums) const final {
    auto* bytes = static_cast<std::byte*>(sums);
    const Index size = itemsize(to_.sum_dtype);
    if (to_.out.column_stride == 1 || size != 4) {
      to_.store(block, bytes, kStrip * size);
      return;
    }
    // The operands were exchanged, so the output's memory runs down the columns.
    alignas(64) std::byte turned[kStrip * kPanel * 4];
    const Index columns = std::min(block.columns, right_.rows - block.first_column);
    kernels().interleave({bytes, kStrip * size}, columns, turned, kPanel * size);
    to_.transposed().store({block.first_column, columns, block.first_row, block.rows}, turned,
                           kPanel * size);
  }

 protected:
  const Matrix& left() const { return left_; }
  const Matrix& right() const { return right_; }
  DType sum_dtype() const { return to_.sum_dtype; }

 private:
  Matrix left_;
  Matrix right_;
  Destination to_;
};

class DenseProduct final : public MatrixProduct {
 public:
  using MatrixProduct::MatrixProduct;

  void place_rows(Index first, Index count, std::byte* out, Index stride) const override {
    place_dense_rows(left().some_rows(first, count), sum_dtype(), out, stride);
  }

  const void* load_panel(Index panel, Index first_step, Index steps,
                         std::byte* scratch) const override {
    load_dense_panel(right(), panel, first_step, steps, sum_dtype(), scratch);
    return scratch;
  }

  Lookahead source_of(Index panel, Index first_step) const override {
    return dense_panel_source(right(), panel, first_step, kRound);
  }
};

class Int8Product final : public MatrixProduct {
 public:
  using MatrixProduct::MatrixProduct;

  void place_rows(Index first, Index count, std::byte* out, Index stride) const override {
    for (Index row = 0; row < count; ++row) {
      for (Index k = 0; k < left().columns; k += kBlock) {
        Int8Block block{};
        const Index size = std::min(kBlock, left().columns - k);
        if (size == kBlock && left().column_stride == 1) {
          std::memcpy(block.codes, left().at(first + row, k), kBlock);
        } else {
          convert({left().at(first + row, k), DType::kInt8, left().column_stride},
                  {block.codes, DType::kInt8}, size);
        }
        method_.place_row(&block, 1, out + row * stride + k / kBlock * method_.tile.row_bytes);
      }
    }
  }

  const void* load_panel(Index panel, Index first_step, Index steps,
                         std::byte* scratch) const override {
    const Index top = panel * kPanel;
    const Index first = first_step * kBlock;
    const Index rows = std::min(kPanel, right().rows - top);
    const Index width = steps * kBlock;
    const Index columns = std::min(width, right().columns - first);

    ByteRows codes = right().rows_from(top, first);
    if (rows < kPanel || columns < width || right().column_stride != 1) {
      std::fill_n(scratch, kPanel * width, std::byte{0});
      for (Index row = 0; row < rows; ++row) {
        convert({right().at(top + row, first), DType::kInt8, right().column_stride},
                {scratch + row * width, DType::kInt8}, columns);
      }
      codes = {scratch, width};
    } else if (method_.expand_rows != nullptr) {
      method_.expand_rows(codes, steps, scratch);
      return scratch;
    }
    alignas(64) std::byte packed[kChunkBytes];
    kernels().interleave(codes, width / 4, packed, kPanel * 4);
    method_.expand(packed, steps, {}, scratch);
    return scratch;
  }

  Lookahead source_of(Index panel, Index first_step) const override {
    return dense_panel_source(right(), panel, first_step * kBlock, 4 * kRound);
  }

 private:
  const IntegerProduct& method_ = kernels().int8.integer;
};

// The loop that multiplies one row by `right` as it lies, if there are so few rows, and it has one.
struct Streams {
  Streams(const Matrix& left, const Matrix& right) {
    const bool is_int8 = right.dtype == DType::kInt8;
    if (left.rows > kStreamedRows || right.rows < kPanel) return;
    if (!is_int8 && sum_dtype_of(right.dtype) != DType::kFloat32) return;
    const WeightKernels& loops = is_int8 ? kernels().int8 : float_kernels(right.dtype);
    if (right.column_stride == 1) {
      by_rows = loops.row_stream;
    } else if (right.row_stride == 1) {
      by_columns = loops.column_stream;
    }
  }

  explicit operator bool() const { return by_rows != nullptr || by_columns != nullptr; }

  RowStream by_rows = nullptr;
  ColumnStream by_columns = nullptr;
};

void stream(const Streams& loops, const Matrix& left, const Matrix& right, const Destination& to) {
  const DType dtype = left.dtype == DType::kInt8 ? left.dtype : to.sum_dtype;
  const Index stride = left.columns * itemsize(dtype);
  const HostMemory rows(left.rows * stride);
  place_dense_rows(left, dtype, rows.data(), stride);

  // Columns are read in long runs, since each row of them is somewhere else in memory.
  constexpr Index kLongestRun = 2048;
  const Index run = loops.by_rows != nullptr
                        ? kPanel
                        : std::min(round_up(ceil_div(right.rows, threads()), kPanel), kLongestRun);
  const Index whole = right.rows / kPanel * kPanel;
  const Index runs = ceil_div(whole, run);
  // What is left after the whole panels is finished by one more, which starts early.
  const auto multiply_run = [&](Index index) {
    const Index first = index < runs ? index * run : whole;
    const Index top = std::min(first, right.rows - kPanel);
    const Index count = index < runs ? std::min(run, whole - first) : kPanel;
    for (Index row = 0; row < left.rows; ++row) {
      alignas(64) float sums[kLongestRun];  // Or int32.
      const std::byte* x = rows.data() + row * stride;
      if (loops.by_rows != nullptr) {
        loops.by_rows(x, right.rows_from(top, 0), left.columns, sums);
      } else {
        loops.by_columns(reinterpret_cast<const float*>(x), right.transposed().rows_from(0, top),
                         left.columns, count, sums);
      }
      for (Index i = 0; i < count; i += kStrip) {
        to.store({row, 1, first + i, std::min(kStrip, count - i)},
                 reinterpret_cast<std::byte*>(sums + first - top + i), 0);
      }
    }
  };
  parallel_ranges(runs + (whole < right.rows ? 1 : 0), run * left.columns / 4,
                  [&](Index begin, Index end) {
                    for (Index index = begin; index < end; ++index) multiply_run(index);
                  });
}

// Only the right operand has to be cut into panels. With few rows on the left, that work is not
// repaid, and it is better to compute the transpose, which has the same bits.
bool is_better_exchanged(const Matrix& left, const Matrix& right) {
  if (Streams(left, right)) return false;
  if (Streams(right, left)) return true;
  constexpr Index kMostIdleLanes = 5;
  return left.rows <= kStrip && left.rows < right.rows && lies_ready(right) &&
         itemsize(sum_dtype_of(right.dtype)) == 4 &&
         round_up(left.rows, kPanel) - left.rows <= kMostIdleLanes;
}

void multiply(const Matrix& left, const Matrix& right, const Destination& to) {
  const Index panels = ceil_div(right.rows, kPanel);
  if (const Streams loops{left, right}) {
    stream(loops, left, right, to);
  } else if (left.dtype == DType::kInt8) {
    multiply_blocked(kernels().int8.integer.tile,
                     {left.rows, panels, ceil_div(left.columns, kBlock)},
                     Int8Product(left, right, to));
  } else {
    multiply_blocked(kernels().dense_tile(to.sum_dtype), {left.rows, panels, left.columns},
                     DenseProduct(left, right, to));
  }
}

}  // namespace

void multiply_dense(const Matrix& left, const Matrix& right, const std::optional<Matrix>& bias,
                    const Matrix& out) {
  const Destination to{out, bias, sum_dtype_of(left.dtype)};
  if (is_better_exchanged(left, right)) {
    multiply(right, left, to.transposed());  // NOLINT(readability-suspicious-call-argument)
  } else {
    multiply(left, right, to);
  }
}

}  // namespace nybble::cpu
