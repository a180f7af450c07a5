#include "backends/webgpu/kernels/attention.h"

#include <algorithm>

#include "backends/cache_scales.h"
#include "backends/webgpu/arrays.h"
#include "backends/webgpu/kernels/attention_problem.h"

namespace nybble::webgpu {
namespace attention {
namespace {

// The limits of attention/few_rows.wgsl. More rows fill enough of a tile.
constexpr Index kFewRows = 32;
constexpr Index kFewRowsLargestHead = 256;
constexpr Index kFewRowsKeys = 128;

constexpr Index kMergeFanIn = 32;

// A softmax for each row over each part of its keys, as attention/results.wgsl lays them out.
struct Partials {
  Index parts;
  Array sums;
  Array summaries;
};

class Forward {
 public:
  Forward(const Problem& problem, Arrays out)
      : problem_(problem), out_(out), width_(out[0]->shape[3]) {}

  void run(const Vectors& q, const Vectors& k, const Vectors& v) const {
    if (all_rows() == 0) return;
    const bool has_few_rows = !problem_.is_int8() && problem_.rows() <= kFewRows &&
                              std::max(q.size, v.size) <= kFewRowsLargestHead;
    Partials partials =
        has_few_rows ? by_keys(q, k, v)
                     : by_tiles(problem_.operand(q), problem_.operand(k), problem_.operand(v));
    while (partials.parts > 1) partials = merge(partials);
  }

 private:
  Index all_rows() const { return problem_.heads() * problem_.rows(); }

  // A single part is summed in the result itself.
  Partials allocate(Index parts) const {
    const Array& y = *out_[0];
    return {parts, parts == 1 ? y : scratch(y, {parts, all_rows(), width_}, DType::kFloat32),
            scratch(y, {parts, all_rows(), slabs_of(width_), 2}, DType::kFloat32)};
  }

  void write_to(Dispatch& dispatch, const Partials& partials, bool is_last_round = true) const {
    const bool has_statistics = out_.size() > 1;
    dispatch.param("is_final", partials.parts == 1 && is_last_round ? 1 : 0)
        .param("all_rows", all_rows())
        .param("queries", problem_.queries)
        .param("query_heads", problem_.key_heads * problem_.group)
        .param("width", width_)
        .param("slabs", slabs_of(width_))
        .output("sums", &partials.sums)
        .output("summaries", &partials.summaries)
        .output("logsumexp", has_statistics ? out_[1] : nullptr)
        .output("normalizers", has_statistics ? out_[2] : nullptr);
  }

  Partials by_keys(const Vectors& q, const Vectors& k, const Vectors& v) const {
    const Index first_seen = std::max<Index>(problem_.keys - problem_.queries - problem_.behind, 0);
    const Index first_key = first_seen - first_seen % kFewRowsKeys;
    const Index parts = std::max<Index>(ceil_div(problem_.keys - first_key, kFewRowsKeys), 1);
    const Index quads = problem_.rows() <= 4 ? 1 : 2;
    const Index blocks = ceil_div(problem_.rows(), 4 * quads);
    Partials partials = allocate(parts);

    Dispatch dispatch("attention/few_rows.wgsl");
    problem_.describe(dispatch);
    q.input(dispatch, "q");
    k.input_by_fours(dispatch, "k");
    v.input_by_fours(dispatch, "v");
    write_to(dispatch, partials);
    dispatch.constant("QUADS", quads)
        .param("blocks", blocks)
        .param("parts", parts)
        .param("first_key", first_key)
        .run(problem_.heads() * parts * blocks, kFewRowsKeys);
    return partials;
  }

  Partials by_tiles(const Vectors& q, const Vectors& k, const Vectors& v) const {
    const Sweep sweep(problem_, Sweep::Owner::kRows, q.size, width_);
    Partials partials = allocate(sweep.parts);
    for (Index round = 0; round < sweep.rounds; ++round) {
      Dispatch dispatch("attention/forward.wgsl");
      problem_.describe_tiles(dispatch);
      q.input(dispatch, "q");
      k.input(dispatch, "k");
      problem_.weighted_input(dispatch, "v", v);
      write_to(dispatch, partials, round + 1 == sweep.rounds);
      sweep.run(dispatch, round);
    }
    return partials;
  }

  Partials merge(const Partials& partials) const {
    Partials merged = allocate(ceil_div(partials.parts, kMergeFanIn));
    const Index quads = std::max<Index>(ceil_div(width_, 4), 1);
    Dispatch dispatch("attention/merge.wgsl");
    write_to(dispatch, merged);
    dispatch.constant("SLAB", kSlab)
        .constant("FAN_IN", kMergeFanIn)
        .param("parts", partials.parts)
        .param("quads", quads)
        .input("part_sums", &partials.sums)
        .input("part_summaries", &partials.summaries)
        .run_each(merged.parts * all_rows() * quads);
    return merged;
  }

  const Problem& problem_;
  Arrays out_;
  Index width_;
};

}  // namespace
}  // namespace attention

using attention::Vectors;

void run(const primitive::Attention& params, Arrays in, Arrays out) {
  const Vectors v = Vectors::of_keys(*in[2]);
  const attention::Problem problem(params, *in[0], v, in[2]->shape[2], in[3]);
  attention::Forward(problem, out)
      .run(Vectors::of_rows(*in[0], problem.group), Vectors::of_keys(*in[1]), v);
}

void run(const primitive::CachedAttention& params, Arrays in, Arrays out) {
  const Vectors v = Vectors::cached_values(*in[2], in[4], params.length, out[0]->shape[3]);
  const attention::Problem problem(params.attention, *in[0], v, in[2]->shape[1], in[3]);
  attention::Forward(problem, out)
      .run(Vectors::of_rows(*in[0], problem.group),
           Vectors::cached_keys(*in[1], in[4], params.length), v);
}

void run(const primitive::CacheAppend& params, Arrays in, Arrays out) {
  const Vectors k = Vectors::of_keys(*in[0]);
  const Vectors v = Vectors::of_keys(*in[1]);
  const Index length = params.position + k.count;
  const Array* scales = out.size() > 2 ? out[2] : nullptr;
  const Vectors keys = Vectors::cached_keys(*out[0], scales, length);
  const Vectors values = Vectors::cached_values(*out[1], scales, length, v.size);

  Dispatch dispatch(scales == nullptr ? "attention/append.wgsl" : "attention/append_codes.wgsl");
  k.input_by_fours(dispatch, "k");
  v.input_by_fours(dispatch, "v");
  keys.output(dispatch, "keys");
  values.output(dispatch, "values");
  dispatch.param("key_heads", k.array.shape[2]).param("position", params.position);
  if (scales == nullptr) {
    const Index quads = ceil_div(std::max(k.size, v.size), 4);
    dispatch.param("quads", quads).run_each(row_count(k.array.shape) * quads);
    return;
  }
  const Index blocks = primitive::cache_blocks(k.size, v.size);
  dispatch.output("scales", scales)
      .param("blocks", blocks)
      .run_each(row_count(k.array.shape) * blocks);
}

}  // namespace nybble::webgpu
