#include "ops/positions.h"

#include "nybble/ops/creation.h"
#include "nybble/ops/layers.h"
#include "nybble/ops/logic.h"
#include "ops/axes.h"

namespace nybble {
namespace {

using primitive::Gather;
using primitive::Scatter;

Tensor scatter_back(const Call& c, const Tensor& t) {
  return add_at(zeros(c.shape(0), t.dtype(), t.device()), c.input(1), t, c.params<Gather>());
}

Tensor gather_back(const Call& c, const Tensor& t) {
  return gather_at(t, c.input(1), c.params<Scatter>().at);
}

Tensor without_replaced(const Call& c, const Tensor& t) {
  return set_at(t, c.input(1), zeros(c.shape(2), t.dtype(), t.device()), c.params<Scatter>().at);
}

// An update that a later one replaces has no effect. Writing each one's number shows which stay.
Tensor gather_back_to_last(const Call& c, const Tensor& t) {
  const Gather at = c.params<Scatter>().at;
  const Tensor positions = c.input(1);
  const Tensor numbers = reshape(all_positions(positions.size(), t.device()), positions.shape());
  const Index size = element_count(sizes_between(t.shape(), at.axis, at.axis + at.rank));
  const Tensor last = set_at(zeros({size}, DType::kInt64, t.device()), positions, numbers, {0, 1});
  const Tensor stays = gather_at(last, positions, {0, 1}) == numbers;
  const Shape shape = joined(stays.shape(), Shape::filled(t.ndim() - at.axis - at.rank, 1));
  return where(reshape(stays, shape), gather_back(c, t), 0);
}

Tensor table_gradient(const Call& c, const Tensor& t) {
  const DType dtype = promote_types(t.dtype(), c.dtype(0));
  const Tensor rows = wrap_indices("embedding", c.input(1), 0, c.shape(0)[0]);
  return add_at(zeros(c.shape(0), dtype, t.device()), rows, t.cast(dtype), {0, 1});
}

const Op kWrapIndices{.name = "wrap_indices"};
const Op kNonzero{.name = "nonzero"};
const Op kGather{.name = "gather", .rules = {{{kSecond, scatter_back}}}};
const Op kScatter{.name = "scatter", .rules = {kPassThrough, Rule{}, Rule{kSecond, gather_back}}};
const Op kScatterSet{.name = "scatter_set",
                     .rules = {{{kSecond, without_replaced}, {}, {kSecond, gather_back_to_last}}}};
const Op kEmbedding{
    .name = "embedding", .rules = {{{kSecond, table_gradient}}}, .takes_encoded = true};

}  // namespace

Tensor wrap_indices(std::string_view op, const Tensor& indices, Index axis, Index size) {
  require_integer(op, "the index tensor", indices.dtype());
  return dispatch(kWrapIndices, primitive::WrapIndices{op, axis, size},
                  {dense(indices, DType::kInt64)}, {indices.shape(), DType::kInt64});
}

Tensor true_positions(const Tensor& mask) {
  const Tensor flags = dense(mask, DType::kBool);
  return dispatch(kNonzero, primitive::Nonzero{}, {flags},
                  {{sum(flags).item<Index>()}, DType::kInt64});
}

Tensor all_positions(Index count, Device device) {
  return arange(0, count, 1, DType::kInt64, device);
}

Shape gathered_shape(const Shape& shape, const Tensor& positions, Gather at) {
  return joined(sizes_between(shape, 0, at.axis), positions.shape(),
                sizes_between(shape, at.axis + at.rank, shape.size()));
}

Tensor gather_at(const Tensor& x, const Tensor& positions, Gather at) {
  if (!array_of(x).is_plain() && x.ndim() == 2 && at.axis == 0 && at.rank == 1) {
    return embedding(x, positions);  // Decodes only the rows that are wanted.
  }
  return dispatch(kGather, at, {x, contiguous(positions)},
                  {gathered_shape(x.shape(), positions, at), x.dtype()});
}

Tensor add_at(const Tensor& x, const Tensor& positions, const Tensor& updates, Gather at) {
  const DType dtype = widened(x.dtype());
  return dispatch(kScatter, Scatter{at, true},
                  {x.cast(dtype), contiguous(positions), dense(updates, dtype)}, {x.shape(), dtype})
      .cast(x.dtype());
}

Tensor set_at(const Tensor& x, const Tensor& positions, const Tensor& updates, Gather at) {
  return dispatch(kScatterSet, Scatter{at, false}, {x, contiguous(positions), contiguous(updates)},
                  {x.shape(), x.dtype()});
}

void write_at(const Tensor& target, const Tensor& positions, const Tensor& updates, Gather at) {
  // The copy is contiguous, and cannot overlap the target.
  dispatch_into(kScatterSet, Scatter{at, false},
                {target, contiguous(positions), updates.dequantize().copy()}, {target});
}

Tensor embedding(const Tensor& table, const Tensor& ids, std::optional<DType> dtype) {
  if (table.ndim() != 2) {
    throw ShapeError(message("embedding: got table ", table.shape(), "; expected [V, D]"));
  }
  require_integer("embedding", "ids", ids.dtype());
  return dispatch(kEmbedding, primitive::GatherRows{}, {table, dense(ids, DType::kInt64)},
                  {gathered_shape(table.shape(), ids, {0, 1}), dtype.value_or(table.dtype())});
}

}  // namespace nybble
