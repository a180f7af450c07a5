#include <algorithm>

#include "backends/cpu/dense_product.h"
#include "backends/cpu/run.h"
#include "core/parallel.h"
#include "nybble/device.h"

namespace nybble::cpu {

void run(const primitive::Matmul& /*params*/, Arrays in, Arrays out) {
  const Array& c = *out[0];
  const auto multiply = [&](Index begin, Index end) {
    for (Index batch = begin; batch < end; ++batch) {
      multiply_dense(matrix_of(*in[0], batch), matrix_of(*in[1], batch).transposed(),
                     in[2] != nullptr ? std::optional(matrix_of(*in[2], batch)) : std::nullopt,
                     matrix_of(c, batch));
    }
  };
  // Threads take whole matrices if there are enough to go round, and parts of each if not.
  const Matrix first = matrix_of(c);
  const Index batches = c.size() / (first.rows * first.columns);
  if (batches >= Index{4} * threads()) {
    const Index depth = std::min<Index>(in[0]->shape.back() + kPanel, 1 << 16);
    parallel_ranges(batches, first.rows * ceil_div(first.columns, kPanel) * depth, multiply);
  } else {
    multiply(0, batches);
  }
}

}  // namespace nybble::cpu
