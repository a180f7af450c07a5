#include "nybble/ops/diagonal.h"

#include "nybble/ops/arrange.h"
#include "nybble/ops/creation.h"
#include "nybble/ops/logic.h"
#include "nybble/ops/math.h"
#include "ops/axes.h"
#include "ops/copy.h"
#include "ops/positions.h"
#include "ops/slices.h"

namespace nybble {
namespace {

// [..., N, N] to [..., N] and back. Each is the other's gradient.
Tensor main_diagonal(const Tensor& x);
Tensor embed_main_diagonal(const Tensor& x);

const Op kDiagonal{
    .name = "diagonal",
    .rules = {{{kNothing, [](const Call&, const Tensor& t) { return embed_main_diagonal(t); }}}}};
const Op kDiagEmbed{
    .name = "diag_embed",
    .rules = {{{kNothing, [](const Call&, const Tensor& t) { return main_diagonal(t); }}}}};

Tensor main_diagonal(const Tensor& x) {
  const Tensor source = plain(x);
  Array view = array_of(source);
  const Index column_stride = view.strides.back();
  view.shape.pop_back();
  view.strides.pop_back();
  view.strides.back() += column_stride;
  return dispatch_view(kDiagonal, primitive::Diagonal{}, source, std::move(view));
}

Tensor embed_main_diagonal(const Tensor& x) {
  return dispatch_composite(kDiagEmbed, primitive::Diagonal{}, {x}, [&] {
    Tensor matrices = zeros(joined(x.shape(), {x.shape(-1)}), x.dtype(), x.device());
    copy_into(main_diagonal(matrices), x);
    return matrices;
  });
}

Tensor diagonal_of(std::string_view op, const Tensor& x, Index offset, const Axes& axes) {
  const Tensor matrices = moveaxis(x, normalize_axes(op, axes, x.ndim()), {-2, -1});
  const Index rows = matrices.shape(-2);
  const Index columns = matrices.shape(-1);
  offset = std::clamp(offset, -rows, columns);
  const Index row = std::max<Index>(-offset, 0);
  const Index column = std::max<Index>(offset, 0);
  const Index size = std::min(rows - row, columns - column);
  return main_diagonal(slice(slice(matrices, -2, row, row + size), -1, column, column + size));
}

// `x` where `keep(the element's diagonal, offset)`, and zero elsewhere.
Tensor triangle(std::string_view op, const Tensor& x, Index offset,
                Tensor (*keep)(const Operand&, const Operand&)) {
  if (x.ndim() < 2) {
    throw ShapeError(message(op, ": got shape ", x.shape(), "; expected [..., M, N]"));
  }
  if (x.size() == 0) return x.dequantize().copy();
  offset = std::clamp(offset, -x.shape(-2), x.shape(-1));
  const Tensor edges = along_axis(all_positions(x.shape(-2), x.device()) + offset, 0, 2);
  return where(keep(all_positions(x.shape(-1), x.device()), edges), x, false);
}

}  // namespace

Tensor diagonal(const Tensor& x, Index offset, Index axis1, Index axis2) {
  return diagonal_of("diagonal", x, offset, {axis1, axis2});
}

Tensor diag_embed(const Tensor& x, Index offset, Index axis1, Index axis2) {
  if (x.ndim() == 0) throw ShapeError("diag_embed: got a scalar; expected [..., N]");
  const Axes axes = normalize_axes("diag_embed", {axis1, axis2}, x.ndim() + 1);
  constexpr Index kTooFar = Index{1} << 59;  // Fails the check below, and overflows nothing.
  const Index above = std::clamp<Index>(offset, 0, kTooFar);
  const Index below = -std::clamp<Index>(offset, -kTooFar, 0);
  const Index size = x.shape(-1) + above + below;
  check_shape("diag_embed", joined(sizes_between(x.shape(), 0, x.ndim() - 1), {size, size}));

  Tensor matrices = embed_main_diagonal(x);
  if (offset != 0) {
    std::vector<Padding> paddings(x.ndim() - 1);
    paddings.insert(paddings.end(), {{below, above}, {above, below}});
    matrices = pad(matrices, paddings);
  }
  return as_result(dense(moveaxis(matrices, {-2, -1}, axes)));
}

Tensor diag(const Tensor& x, Index offset) {
  if (x.ndim() == 1) return diag_embed(x, offset);
  if (x.ndim() == 2) return diagonal(x, offset);
  throw ShapeError(message("diag: got shape ", x.shape(), "; expected a vector or a matrix"));
}

Tensor trace(const Tensor& x, Index offset, Index axis1, Index axis2) {
  return sum(diagonal_of("trace", x, offset, {axis1, axis2}), -1);
}

Tensor tril(const Tensor& x, Index offset) { return triangle("tril", x, offset, less_equal); }
Tensor triu(const Tensor& x, Index offset) { return triangle("triu", x, offset, greater_equal); }

}  // namespace nybble
