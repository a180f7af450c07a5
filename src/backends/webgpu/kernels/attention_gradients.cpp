// Each gradient takes a pass of its own, which computes the weights again. That is eight products
// in place of five, but needs no atomic sums, and only one sum's worth of registers.

#include <algorithm>
#include <array>
#include <utility>

#include "backends/webgpu/arrays.h"
#include "backends/webgpu/kernels/attention.h"
#include "backends/webgpu/kernels/attention_problem.h"
#include "backends/webgpu/kernels/elementwise.h"
#include "backends/webgpu/kernels/movement.h"

namespace nybble::webgpu {
namespace attention {
namespace {

using primitive::BinaryOp;
using Owner = Sweep::Owner;

// The gradients of this many scores are held at a time, on the way to that of the mask.
constexpr Index kMostScores = Index{1} << 22;

Array reshaped(Array x, const Shape& shape) {
  x.shape = shape;
  x.strides = row_major_strides(shape);
  return x;
}

// Adds up the middle axis of `x`, as [A, N, B].
void sum_into(const Array& x, const Shape& shape, const Array& y) {
  const Array from = reshaped(x, shape);
  const Array to = reshaped(y, {shape[0], shape[2]});
  run(primitive::Reduce{BinaryOp::kAdd}, std::array{&from}, std::array{&to});
}

Array summed_to(Array x, const Shape& shape) {
  Index outer = 1;
  for (Index axis = 0; axis < shape.size(); outer *= shape[axis++]) {
    const Index count = x.shape[axis];
    if (count == shape[axis]) continue;
    Shape fewer = x.shape;
    fewer[axis] = 1;
    Array sums = scratch(x, fewer, DType::kFloat32);
    sum_into(x, {outer, count, sums.size() / outer}, sums);
    x = std::move(sums);
  }
  return x;
}

Array row_terms_of(const Array& y, const Array& normalizers, const Array& dy,
                   const Array& of_logsumexp) {
  const Index all_rows = of_logsumexp.size();
  Array terms = scratch(y, {all_rows, 4}, DType::kFloat32);
  Dispatch("attention/row_terms.wgsl")
      .param("all_rows", all_rows)
      .param("queries", y.shape[1])
      .param("query_heads", y.shape[2])
      .param("width", y.shape[3])
      .input("y", &y)
      .input("normalizers", &normalizers)
      .input("dy", &dy)
      .input("of_logsumexp", &of_logsumexp)
      .output("row_terms", &terms)
      .run(ceil_div(all_rows, kSide));
  return terms;
}

class Backward {
 public:
  Backward(const Problem& problem, Arrays in)
      : problem_(problem),
        q_(problem.operand(Vectors::of_rows(*in[0], problem.group))),
        k_(problem.operand(Vectors::of_keys(*in[1]))),
        v_(problem.operand(Vectors::of_keys(*in[2]))),
        dy_(problem.operand(Vectors::of_rows(*in[6], problem.group))),
        row_terms_(row_terms_of(*in[4], *in[5], *in[6], *in[7])) {}

  void of_queries(const Array& out) const { sum(Owner::kRows, By::kScoreGradients, k_, out); }
  void of_keys(const Array& out) const { sum(Owner::kKeys, By::kScoreGradients, q_, out); }
  void of_values(const Array& out) const { sum(Owner::kKeys, By::kWeights, dy_, out); }

  // Each box of scores is summed along the axes that the mask lacks, and added to its place.
  void of_mask(const Array& out) const {
    Shape shape = Shape::filled(4, 1);
    std::ranges::copy_backward(out.shape, shape.end());
    const Array whole = reshaped(out, shape);
    const Index heads = problem_.heads() * problem_.group;
    const Index most_keys =
        std::min(problem_.keys, round_up(ceil_div(kMostScores / kTile, heads), kTile));
    const Index most_queries = round_up(ceil_div(kMostScores, heads * most_keys), kTile);
    fill_with_zeros(out);
    for (Index query = 0; query < problem_.queries; query += most_queries) {
      for (Index key = 0; key < problem_.keys; key += most_keys) {
        const Array box = score_gradients(query, std::min(most_queries, problem_.queries - query),
                                          key, std::min(most_keys, problem_.keys - key));
        Array place = whole;
        for (const auto& [axis, first] : {std::pair{2, query}, {3, key}}) {
          if (whole.shape[axis] == 1) continue;
          place = sliced(place, axis, first, first + box.shape[axis]);
        }
        const Array sums = summed_to(box, place.shape);
        run(primitive::Binary{BinaryOp::kAdd}, std::array{&std::as_const(place), &sums},
            std::array{&std::as_const(place)});
      }
    }
  }

 private:
  enum class By : std::uint8_t { kWeights, kScoreGradients };

  // Gives a shader what attention/derivative.wgsl needs.
  void describe(Dispatch& dispatch, Owner owner) const {
    const auto dots = [&](std::string_view function, std::string_view owned,
                          std::string_view swept) {
      if (owner == Owner::kKeys) std::swap(owned, swept);
      dispatch.include("attention/dots.wgsl",
                       {{"FUNCTION", function}, {"OWNED", owned}, {"SWEPT", swept}});
    };
    dots("q_dot_k", "q", "k");
    dots("dy_dot_v", "dy", "v");
    problem_.describe_tiles(dispatch);
    q_.input(dispatch, "q");
    k_.input(dispatch, "k");
    v_.input(dispatch, "v");
    dy_.input(dispatch, "dy");
    dispatch.flag("OWNS_KEYS", owner == Owner::kKeys).aligned_input("row_terms", &row_terms_);
  }

  void sum(Owner owner, By by, const Vectors& terms, const Array& out) const {
    if (out.size() == 0) return;
    const Index width = out.shape[3];
    const Sweep sweep(problem_, owner, q_.size + v_.size, width);
    const Array sums =
        sweep.parts == 1 ? out : scratch(out, {sweep.parts, out.size()}, DType::kFloat32);
    for (Index round = 0; round < sweep.rounds; ++round) {
      Dispatch dispatch("attention/gradient.wgsl");
      describe(dispatch, owner);
      problem_.weighted_input(dispatch, "terms", terms);
      dispatch.param("of_scores", by == By::kScoreGradients ? 1 : 0)
          .float_param("factor", by == By::kScoreGradients ? problem_.params.scale : 1)
          .param("all_items", out.size() / width)
          .param("width", width)
          .param("slabs", sweep.slabs)
          .output("sums", &sums);
      sweep.run(dispatch, round);
    }
    if (sweep.parts > 1) sum_into(sums, {1, sweep.parts, out.size()}, out);
  }

  Array score_gradients(Index first_query, Index queries, Index first_key, Index keys) const {
    const Shape shape = {problem_.batches, problem_.key_heads * problem_.group, queries, keys};
    Array gradients = scratch(row_terms_, shape, DType::kFloat32);
    const Index blocks = ceil_div(queries * problem_.group, kTile);
    const Index tiles = ceil_div(keys, kTile);
    Dispatch dispatch("attention/score_gradients.wgsl");
    describe(dispatch, Owner::kRows);
    dispatch.param("first_query", first_query)
        .param("box_queries", queries)
        .param("first_key", first_key)
        .param("box_keys", keys)
        .param("blocks", blocks)
        .param("tiles", tiles)
        .output("gradients", &gradients)
        .run(problem_.heads() * blocks * tiles);
    return gradients;
  }

  const Problem& problem_;
  Vectors q_;
  Vectors k_;
  Vectors v_;
  Vectors dy_;
  Array row_terms_;
};

}  // namespace
}  // namespace attention

void run(const primitive::AttentionGradients& params, Arrays in, Arrays out) {
  using attention::Backward;
  const attention::Problem problem(params.attention, *in[0], attention::Vectors::of_keys(*in[2]),
                                   in[2]->shape[2], in[3]);
  if (problem.heads() * problem.rows() == 0 || problem.keys == 0) {
    for (const Array* gradient : out) fill_with_zeros(*gradient);
    return;
  }
  const Backward backward(problem, in);
  auto next = out.begin();
  if (params.wanted[0]) backward.of_queries(**next++);
  if (params.wanted[1]) backward.of_keys(**next++);
  if (params.wanted[2]) backward.of_values(**next++);
  if (params.wanted[3]) backward.of_mask(**next);
}

}  // namespace nybble::webgpu
