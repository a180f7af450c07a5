#include "nn/routing.h"

#include "nybble/nybble.h"

namespace nybble {
namespace {

// For each row of `x`, the values in its own `columns`.
Tensor pick_columns(const Tensor& x, const Tensor& columns) {
  const WindowAxes axes{.collapsed = {1},
                        .indexed = {1},
                        .index_vector = 2,
                        .operand_batch = {0},
                        .index_batch = {0}};
  return gather(x, columns, axes, {1, 1});
}

}  // namespace

Tensor rows_at(const Tensor& x, const Tensor& positions) {
  return gather(x, expand_dims(positions, -1));
}

// `gather` stands where `take` and `topk` would wait for a device to check their indices.
Tensor route_to_experts(const Tensor& tokens, const Tensor& scores, Index chosen, bool normalizes,
                        RunExperts run) {
  const auto numbers = [&](Index count) {
    return arange(0, count, 1, DType::kInt64, tokens.device());
  };
  const Tensor choices = slice(argsort(scores, -1, /*descending=*/true), 1, 0, chosen);
  const Tensor shares =
      normalizes ? softmax(pick_columns(scores, choices)) : pick_columns(softmax(scores), choices);

  const Tensor experts = flatten(choices);
  const Tensor owners = flatten(broadcast_to(numbers(tokens.shape(0)), choices.shape(), {0}));
  const Tensor order = argsort(experts);
  const Tensor counts = sum(expand_dims(experts, -1) == numbers(scores.shape(1)), 0);
  const Tensor sorted = run(rows_at(tokens, rows_at(owners, order)), counts);

  // A token's results are added in the order of its own choices, whatever else is in the batch.
  const Tensor results = rows_at(sorted, reshape(argsort(order), choices.shape()));
  return sum(results * expand_dims(shares, -1), 1);
}

}  // namespace nybble
