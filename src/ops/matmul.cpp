#include "nybble/ops/math.h"
#include "nybble/ops/products.h"
#include "ops/axes.h"
#include "ops/int8_limit.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

Tensor adjoint(const Tensor& x) { return swapaxes(conj(x), -1, -2); }

const Op kMatmul{
    .name = "matmul",
    .rules = {
        {{kSecond, [](const Call& c, const Tensor& t) { return matmul(t, adjoint(c.input(1))); }},
         {kFirst, [](const Call& c, const Tensor& t) { return matmul(adjoint(c.input(0)), t); }},
         kPassThrough}}};

Shape batch_of(const Tensor& x) { return {x.shape().begin(), x.shape().end() - 2}; }

Shape with_matrix(Shape batch, Index rows, Index columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

// The bias is added to the sums before they are rounded.
Tensor as_sums(const Tensor& bias, DType operands) {
  const bool is_exact = !is_differentiable(operands);
  if (is_exact ? is_differentiable(bias.dtype())
               : is_complex(bias.dtype()) && !is_complex(operands)) {
    throw DTypeError(message("matmul: a product in ", operands, " cannot hold a bias in ",
                             bias.dtype(), "; cast the operands first"));
  }
  if (!is_exact) return bias.cast(widened(operands));
  return bias.cast(operands == DType::kInt8 ? DType::kInt32 : DType::kInt64);
}

Tensor multiply_matrices(const Tensor& a, const Tensor& b, const std::optional<Tensor>& bias) {
  const Index m = a.shape(-2);
  const Index k = a.shape(-1);
  const Index n = b.shape(-1);
  const Shape batch = broadcast_shapes("matmul", batch_of(a), batch_of(b));
  const Shape shape = with_matrix(batch, m, n);
  if (a.ndim() > 2 && b.ndim() == 2 && (!bias || bias->ndim() < 2)) {
    // One tall product reads the right operand once.
    return as_result(reshape(multiply_matrices(as_matrix(a), b, bias), shape));
  }
  const DType dtype = promote_types(a.dtype(), b.dtype());
  if (is_half(dtype) && batch_of(a) != batch_of(b) && will_record({a, b})) {
    // The gradient of a repeated operand is a sum over the batch, of terms that must not be
    // rounded.
    const auto widen = [dtype](const Tensor& x) { return x.cast(dtype).cast(DType::kFloat32); };
    return multiply_matrices(widen(a), widen(b), bias).cast(dtype);
  }
  if (dtype == DType::kInt8) check_int8_depth("matmul", k);
  return dispatch(kMatmul, primitive::Matmul{},
                  {broadcast_to(a.cast(dtype), with_matrix(batch, m, k)),
                   broadcast_to(b.cast(dtype), with_matrix(batch, k, n)),
                   bias ? broadcast_to(as_sums(*bias, dtype), shape) : Tensor()},
                  {shape, dtype == DType::kInt8 ? DType::kInt32 : dtype});
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, const std::optional<Tensor>& bias) {
  if (a.ndim() == 0 || b.ndim() == 0 || a.shape(-1) != b.shape(b.ndim() == 1 ? 0 : -2)) {
    throw ShapeError(message("matmul: got ", a.shape(), " and ", b.shape(),
                             "; expected [..., M, K] and [..., K, N]"));
  }
  if (!bias && a.ndim() > 1 && b.ndim() > 1) return multiply_matrices(a, b, {});

  const Tensor left = a.ndim() == 1 ? reshape(a, {1, a.size()}) : a;
  const Tensor right = b.ndim() == 1 ? reshape(b, {b.size(), 1}) : b;
  const Shape matrices = with_matrix(broadcast_shapes("matmul", batch_of(left), batch_of(right)),
                                     left.shape(-2), right.shape(-1));
  Shape shape = matrices;
  if (a.ndim() == 1) shape.erase(shape.size() - 2);
  if (b.ndim() == 1) shape.pop_back();
  if (bias && !broadcasts_to(bias->shape(), shape)) {
    throw ShapeError(message("matmul: got a bias of shape ", bias->shape(),
                             "; expected one that broadcasts to the result's, ", shape));
  }
  if (shape == matrices) return multiply_matrices(a, b, bias);
  const auto terms = bias ? reshape(broadcast_to(*bias, shape), matrices) : bias;
  return as_result(reshape(multiply_matrices(left, right, terms), shape));
}

}  // namespace nybble
