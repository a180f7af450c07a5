#include "nybble/ops/math.h"
#include "nybble/ops/products.h"
#include "ops/axes.h"
#include "ops/int8_limit.h"

namespace nybble {
namespace {

Tensor adjoint(const Tensor& x) { return swapaxes(conj(x), -1, -2); }

const Op kMatmul{
    .name = "matmul",
    .rules = {
        {{kSecond, [](const Call& c, const Tensor& t) { return matmul(t, adjoint(c.input(1))); }},
         {kFirst, [](const Call& c, const Tensor& t) { return matmul(adjoint(c.input(0)), t); }}}}};

Shape batch_of(const Tensor& x) { return {x.shape().begin(), x.shape().end() - 2}; }

Shape with_matrix(Shape batch, Index rows, Index columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

Tensor multiply_matrices(const Tensor& a, const Tensor& b) {
  const Index m = a.shape(-2);
  const Index k = a.shape(-1);
  const Index n = b.shape(-1);
  const Shape batch = broadcast_shapes("matmul", batch_of(a), batch_of(b));
  if (a.ndim() > 2 && b.ndim() == 2) {
    // One tall product reads the right operand once.
    const Tensor rows = reshape(a, {row_count(a.shape()), k});
    return as_result(reshape(multiply_matrices(rows, b), with_matrix(batch, m, n)));
  }
  const DType dtype = promote_types(a.dtype(), b.dtype());
  if (dtype == DType::kInt8) check_int8_depth("matmul", k);
  return dispatch(kMatmul, primitive::Matmul{},
                  {broadcast_to(a.cast(dtype), with_matrix(batch, m, k)),
                   broadcast_to(b.cast(dtype), with_matrix(batch, k, n))},
                  {with_matrix(batch, m, n), dtype == DType::kInt8 ? DType::kInt32 : dtype});
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  if (a.ndim() == 0 || b.ndim() == 0 || a.shape(-1) != b.shape(b.ndim() == 1 ? 0 : -2)) {
    throw ShapeError(message("matmul: got ", a.shape(), " and ", b.shape(),
                             "; expected [..., M, K] and [..., K, N]"));
  }
  if (a.ndim() > 1 && b.ndim() > 1) return multiply_matrices(a, b);

  const Tensor product = multiply_matrices(a.ndim() == 1 ? reshape(a, {1, a.size()}) : a,
                                           b.ndim() == 1 ? reshape(b, {b.size(), 1}) : b);
  Shape shape = product.shape();
  if (a.ndim() == 1) shape.erase(shape.size() - 2);
  if (b.ndim() == 1) shape.pop_back();
  return as_result(reshape(product, shape));
}

}  // namespace nybble
