#include "lm/experts.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "nn/routing.h"
#include "nybble/nybble.h"
#include "ops/parts.h"
#include "ops/positions.h"
#include "ops/segmented.h"

namespace nybble {
namespace {

// An expert's matrix, with nothing in it that would be shared with the next one in a stack.
struct Member {
  explicit Member(const Tensor& stored) : matrix(stored) {
    if (!stored.format()) return;
    encoding = encoding_of("experts", stored).columnwise();
    parts = parts_of(stored);
    if (encoding->tensor_scale != TensorScale::kNone) {
      scale = stored.tensor_scale()->item<float>();
      encoding->tensor_scale = TensorScale::kNone;
    }
    if (encoding->has_elements() && encoding->family() != Family::kNvfp4) end_blocks_at_last_row();
  }

  bool stacks_with(const Member& other) const {
    // Palettes run on from row to row.
    const bool has_loose_end = encoding && encoding->family() == Family::kPalette &&
                               matrix.size() % encoding->block.columns != 0;
    return !has_loose_end && encoding == other.encoding && matrix.dtype() == other.matrix.dtype();
  }

  // Cuts blocks that reach past the last row into lower ones, which repeat their scales.
  void end_blocks_at_last_row() {
    const Encoding before = *encoding;
    const Index rows = matrix.shape(0);
    encoding->block.rows = before.has_one_scale() ? 1 : std::gcd(rows, before.block.rows);
    if (encoding->block == before.block) return;
    if (before.family() == Family::kFp8) encoding->format = &Format("fp8_block").spec();

    std::vector<Index> sources(static_cast<std::size_t>(rows / encoding->block.rows));
    for (Index i = 0; i < std::ssize(sources); ++i) {
      sources[i] = before.scale_row(i * encoding->block.rows);
    }
    const Shape grid{-1, before.scale_columns(matrix.shape(1))};
    for (Tensor* part : {&parts.scales, &parts.zero_points}) {
      if (part->defined()) *part = take(reshape(*part, grid), tensor(sources), 0);
    }
  }

  Tensor matrix;
  std::optional<Encoding> encoding;
  Parts parts;
  float scale = 1;
};

Tensor stack_members(std::span<const Member> members) {
  const auto joined = [&](const auto& part_of) {
    std::vector<Tensor> pieces;
    pieces.reserve(members.size());
    for (const Member& member : members) pieces.push_back(part_of(member));
    return pieces[0].defined() ? concatenate(pieces) : Tensor();
  };
  const Member& first = members[0];
  const Shape shape{std::ssize(members), first.matrix.shape(0), first.matrix.shape(1)};
  if (!first.encoding) return reshape(joined([](const Member& m) { return m.matrix; }), shape);
  Parts parts;
  for (const auto part : {&Parts::codes, &Parts::scales, &Parts::zero_points}) {
    parts.*part = joined([&](const Member& member) { return member.parts.*part; });
  }
  return assemble("experts", *first.encoding, shape, first.matrix.dtype(), parts);
}

// Row `start`, which is from 0 to their number, comes first.
Tensor rotate_rows(const Tensor& x, const Tensor& start) {
  const Index rows = x.shape(0);
  const Tensor positions = all_positions(rows, x.device()) + start;
  return rows_at(x, where(positions < rows, positions, positions - rows));
}

}  // namespace

Tensor Experts::operator()(const Tensor& x, const Tensor& counts) const {
  Tensor y;
  Index first = 0;
  for (const Tensor& stack : stacks) {
    const Tensor own = slice(counts, 0, first, first + stack.shape(0));
    if (first == 0) {
      y = linear_by_expert(x, stack, own, activations);
    } else {
      // A product starts at the first row, and gives zeros past its own.
      const Tensor start = sum(slice(counts, 0, 0, first));
      const Tensor product = linear_by_expert(rotate_rows(x, start), stack, own, activations);
      y = y + rotate_rows(product, x.shape(0) - start);
    }
    first += stack.shape(0);
  }
  if (!scales) return y;
  const Tensor rows = expand_dims(all_positions(x.shape(0), x.device()), -1);
  return y * expand_dims(rows_at(*scales, sum(rows >= cumsum(counts, 0), -1)), -1);
}

Experts stack_experts(const std::vector<Tensor>& matrices) {
  const std::vector<Member> members(matrices.begin(), matrices.end());
  Experts result;
  for (auto first = members.begin(); first != members.end();) {
    const auto last = std::find_if(first + 1, members.end(),
                                   [&](const Member& next) { return !first->stacks_with(next); });
    result.stacks.push_back(stack_members({first, last}));
    first = last;
  }
  std::vector<float> scales(members.size());
  std::ranges::transform(members, scales.begin(), &Member::scale);
  if (std::ranges::count(scales, 1.F) < std::ssize(scales)) result.scales = tensor(scales);
  return result;
}

}  // namespace nybble
