#include <algorithm>
#include <vector>

#include "backends/cpu/blocked.h"
#include "backends/cpu/dense_panel.h"
#include "backends/cpu/packed_blocks.h"
#include "backends/cpu/run.h"
#include "backends/cpu/strided.h"
#include "core/parallel.h"
#include "nybble/device.h"

namespace nybble::cpu {
namespace {

// One matrix of a batch: out = left * right^T, summed in `sum_dtype`.
class MatrixProduct : public Product {
 public:
  MatrixProduct(const Matrix& left, const Matrix& right, Run<void> out, DType sum_dtype)
      : left_(left), right_(right), out_(out), sum_dtype_(sum_dtype) {}

  void store(Index panel, Index first_row, Index rows, const void* sums) const final {
    const Index first = panel * kPanel;
    for (Index row = 0; row < rows; ++row) {
      const Index offset = (first_row + row) * right_.rows + first;
      convert(
          {static_cast<const std::byte*>(sums) + row * kPanel * itemsize(sum_dtype_), sum_dtype_},
          {static_cast<std::byte*>(out_.data) + offset * itemsize(out_.dtype), out_.dtype},
          std::min(kPanel, right_.rows - first));
    }
  }

 protected:
  const Matrix& left() const { return left_; }
  const Matrix& right() const { return right_; }
  DType sum_dtype() const { return sum_dtype_; }

 private:
  Matrix left_;
  Matrix right_;
  Run<void> out_;
  DType sum_dtype_;
};

class DenseProduct final : public MatrixProduct {
 public:
  using MatrixProduct::MatrixProduct;

  void place_row(Index row, std::byte* out, Index stride) const override {
    convert({left().at(row, 0), left().dtype, left().column_stride},
            {out, sum_dtype(), stride / itemsize(sum_dtype())}, left().columns);
  }

  const void* load_panel(Index panel, Index first_step, Index steps,
                         std::byte* scratch) const override {
    load_dense_panel(right(), panel, first_step, steps, sum_dtype(), scratch);
    return scratch;
  }
};

class Int8Product final : public MatrixProduct {
 public:
  using MatrixProduct::MatrixProduct;

  void place_row(Index row, std::byte* out, Index stride) const override {
    for (Index first = 0; first < left().columns; first += kBlock, out += stride) {
      Int8Block block{};
      convert({left().at(row, first), DType::kInt8, left().column_stride},
              {block.codes, DType::kInt8}, std::min(kBlock, left().columns - first));
      method_.place_row(&block, 1, out, stride);
    }
  }

  const void* load_panel(Index panel, Index first_step, Index steps,
                         std::byte* scratch) const override {
    const Index top = panel * kPanel;
    const Index first = first_step * kBlock;
    const Index rows = std::min(kPanel, right().rows - top);
    const Index width = steps * kBlock;
    const Index columns = std::min(width, right().columns - first);

    alignas(64) std::byte packed[kChunkBytes];
    if (rows == kPanel && columns == width && right().column_stride == 1) {
      kernels().interleave(right().at(top, first), right().row_stride, width / 4, packed);
    } else {
      std::fill_n(scratch, kPanel * width, std::byte{0});
      for (Index row = 0; row < rows; ++row) {
        convert({right().at(top + row, first), DType::kInt8, right().column_stride},
                {scratch + row * width, DType::kInt8}, columns);
      }
      kernels().interleave(scratch, width, width / 4, packed);
    }
    method_.expand(packed, steps, scratch);
    return scratch;
  }

 private:
  const IntegerProduct& method_ = kernels().int8.integer;
};

}  // namespace

void run(const primitive::Matmul& /*params*/, Arrays in, Arrays out) {
  const Array& a = *in[0];
  const Array& b = *in[1];
  const Array& c = *out[0];
  const Index rank = c.ndim() - 2;
  const Index m = c.shape[rank];
  const Index n = c.shape[rank + 1];
  const Index k = a.shape.back();

  const bool is_int8 = a.dtype == DType::kInt8;
  const DType sum_dtype =
      is_floating(a.dtype) || is_complex(a.dtype) ? widened(a.dtype) : DType::kInt64;
  const Tile tile = is_int8 ? kernels().int8.integer.tile : kernels().dense_tile(sum_dtype);
  const ProductSize size{m, ceil_div(n, kPanel), ceil_div(k, tile.step)};

  const auto multiply = [&](Index begin, Index end) {
    for (Index batch = begin; batch < end; ++batch) {
      const auto start = [&](const Array& x) {
        return x.data() + offset_of(x, rank, batch) * itemsize(x.dtype);
      };
      const Matrix left{start(a), a.dtype, m, k, a.strides[rank], a.strides[rank + 1]};
      const Matrix right{start(b), b.dtype, n, k, b.strides[rank + 1], b.strides[rank]};
      const Run<void> result{start(c), c.dtype};
      if (is_int8) {
        multiply_blocked(tile, size, Int8Product(left, right, result, DType::kInt32));
      } else {
        multiply_blocked(tile, size, DenseProduct(left, right, result, sum_dtype));
      }
    }
  };
  // Threads take whole matrices if there are enough to go round, and parts of each if not.
  const Index batches = c.size() / (m * n);
  if (batches >= Index{4} * threads()) {
    parallel_ranges(batches, size.panels * m * std::min<Index>(k + kPanel, 1 << 16), multiply);
  } else {
    multiply(0, batches);
  }
}

}  // namespace nybble::cpu
