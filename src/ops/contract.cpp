#include "nybble/ops/contract.h"

#include "nybble/ops/math.h"
#include "nybble/ops/products.h"
#include "ops/axes.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

// One side of a product, with its axes sorted into three groups.
struct Factor {
  Factor(std::string_view op, const Tensor& x, const DotAxes& axes)
      : values(axes.conjugate ? conj(x) : x),
        batch(normalize_axes(op, axes.batch, x.ndim())),
        contracting(normalize_axes(op, axes.contracting, x.ndim())),
        free(other_axes(normalize_axes(op, joined(batch, contracting), x.ndim()), x.ndim())) {}

  Shape sizes(const Axes& axes) const { return sizes_at(values.shape(), axes); }

  // [batch, rows, columns], with each group merged into one axis.
  Tensor matrices(const Axes& rows, const Axes& columns) const {
    return reshape(
        transpose(values, joined(batch, rows, columns)),
        {element_count(sizes(batch)), element_count(sizes(rows)), element_count(sizes(columns))});
  }

  Tensor values;
  Axes batch;
  Axes contracting;
  Axes free;
};

Tensor contract(std::string_view op, const Tensor& a, const Tensor& b, const DotAxes& of_a,
                const DotAxes& of_b) {
  admit(op, std::array{a, b});
  const Factor left(op, a, of_a);
  const Factor right(op, b, of_b);
  const auto check_pairs = [&](std::string_view kind, const Axes& in_a, const Axes& in_b) {
    if (left.sizes(in_a) == right.sizes(in_b)) return;
    throw ShapeError(message(op, ": got ", kind, " axes ", in_a, " of ", a.shape(), " and ", in_b,
                             " of ", b.shape(), "; expected pairs of equal size"));
  };
  check_pairs("contracting", left.contracting, right.contracting);
  check_pairs("batch", left.batch, right.batch);
  const Shape shape =
      joined(left.sizes(left.batch), left.sizes(left.free), right.sizes(right.free));
  check_shape(op, shape);
  const Tensor product = matmul(left.matrices(left.free, left.contracting),
                                right.matrices(right.contracting, right.free));
  return as_result(reshape(product, shape));
}

}  // namespace

Tensor dot_general(const Tensor& a, const Tensor& b, const DotAxes& of_a, const DotAxes& of_b) {
  return contract("dot_general", a, b, of_a, of_b);
}

Tensor dot(const Tensor& a, const Tensor& b) {
  if (a.ndim() == 0 || b.ndim() == 0) return contract("dot", a, b, {}, {});
  return contract("dot", a, b, {.contracting = {-1}}, {.contracting = {b.ndim() == 1 ? 0 : -2}});
}

Tensor tensordot(const Tensor& a, const Tensor& b, Index count) {
  if (count < 0 || count > std::min(a.ndim(), b.ndim())) {
    throw ShapeError(message("tensordot: got ", count, " axes for ", a.shape(), " and ", b.shape(),
                             "; expected 0 to ", std::min(a.ndim(), b.ndim())));
  }
  return tensordot(a, b, axis_range(-count, 0), axis_range(0, count));
}

Tensor tensordot(const Tensor& a, const Tensor& b, const Axes& axes_a, const Axes& axes_b) {
  return contract("tensordot", a, b, {.contracting = axes_a}, {.contracting = axes_b});
}

Tensor outer(const Tensor& a, const Tensor& b) {
  return contract("outer", flatten(a), flatten(b), {}, {});
}

Tensor vdot(const Tensor& a, const Tensor& b) {
  return contract("vdot", flatten(a), flatten(b), {.contracting = {0}, .conjugate = true},
                  {.contracting = {0}});
}

}  // namespace nybble
