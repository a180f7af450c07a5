#include "backends/webgpu/kernels/attention_problem.h"

#include <algorithm>
#include <numbers>
#include <string>

#include "backends/cache_scales.h"
#include "backends/webgpu/arrays.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble::webgpu::attention {
namespace {

using primitive::kCacheGroup;

constexpr Index kLargestHead = 24576;
// What a sweep may spend of an invocation's loop iterations.
constexpr Index kIterations = 60000;
constexpr Index kWorkgroupsToFill = 256;
// Fewer would not repay writing and merging a part.
constexpr Index kFewestPartTiles = 4;

// A loop over a stage ends with one more test, and stands in a loop of its own. The weighted sums
// take 8 stages, twice if some term is not finite.
constexpr Index iterations_of_tile(Index depth) {
  return (ceil_div(depth, kSide) + 1) * (kSide + 2) + 24 * (kSide + 2);
}
static_assert(iterations_of_tile(2 * kLargestHead) <= kIterations);

void locate(Dispatch& dispatch, std::string_view name, const Vectors& x) {
  const std::string prefix = std::string(name) + "_";
  dispatch.include("attention/vectors.wgsl", {{"OPERAND", name}})
      .constant(prefix + "step", x.step)
      .constant(prefix + "fixed_run", x.is_run_fixed ? x.run : 0)
      .param(prefix + "count", x.count)
      .param(prefix + "size", x.size)
      .param(prefix + "batch_stride", x.batch_stride)
      .param(prefix + "head_stride", x.head_stride)
      .param(prefix + "run", x.run)
      .param(prefix + "run_stride", x.run_stride)
      .param(prefix + "item_stride", x.item_stride);
  if (x.scales == nullptr) return;
  dispatch.include("attention/cache_scales.wgsl", {{"OPERAND", name}})
      .constant(prefix + "block", primitive::kCacheBlock)
      .constant(prefix + "blocks", row_length(x.scales->shape) / kCacheGroup)
      .constant(prefix + "run_codes", std::max<Index>(x.run_stride, 1))
      .param(prefix + "first_scale", x.first_scale);
}

void read(Dispatch& dispatch, std::string_view name, const Vectors& x, bool is_aligned) {
  const std::string own(name);
  const std::string stored = x.scales == nullptr ? own : own + "_codes";
  is_aligned ? dispatch.aligned_input(stored, &x.array) : dispatch.input(stored, &x.array);
  if (x.scales == nullptr) {
    dispatch.include("attention/read.wgsl", {{"OPERAND", name}})
        .param(own + "_has_quads", row_length(x.array.shape) % 4 == 0 ? 1 : 0);
  } else {
    dispatch.include("attention/read_cached_codes.wgsl", {{"OPERAND", name}})
        .input(own + "_factors", x.scales);
  }
  locate(dispatch, name, x);
}

// `x` is [B, Hk, ...], and each head's items lie together.
Vectors by_head(const Array& x, Index count, Index size) {
  const Strides strides = row_major_strides(x.shape);
  return {.array = x,
          .count = count,
          .size = size,
          .batch_stride = strides[0],
          .head_stride = strides[1],
          .run_stride = strides[2]};
}

Index kind_of(const Array* mask) {
  constexpr DType kKinds[] = {DType::kBool, DType::kFloat16, DType::kBFloat16, DType::kFloat32};
  return mask == nullptr ? 0 : 1 + (std::ranges::find(kKinds, mask->dtype) - kKinds);
}

// `x` broadcast to `shape`, with the bytes of an element along one more axis.
Array bytes_along(Array x, const Shape& shape) {
  x.strides = broadcast_strides(x.shape, x.strides, shape);
  for (Index& stride : x.strides) stride *= itemsize(x.dtype);
  x.strides.push_back(1);
  x.shape = shape;
  x.shape.push_back(itemsize(x.dtype));
  x.dtype = DType::kUInt8;
  return x;
}

}  // namespace

Vectors Vectors::of_keys(const Array& x) {
  Vectors keys = of_rows(x, 1);
  keys.is_run_fixed = true;
  return keys;
}

Vectors Vectors::of_rows(const Array& x, Index group) {
  const Index size = x.shape[3];
  return {.array = x,
          .count = x.shape[1] * group,
          .size = size,
          .batch_stride = x.shape[1] * x.shape[2] * size,
          .head_stride = group * size,
          .run = group,
          .is_run_fixed = false,
          .run_stride = x.shape[2] * size,
          .item_stride = size};
}

Vectors Vectors::cached_keys(const Array& keys, const Array* scales, Index length) {
  Vectors x = by_head(keys, length, keys.shape[3]);
  x.run = kCacheGroup;
  x.item_stride = 1;
  x.step = kCacheGroup;
  x.scales = scales;
  return x;
}

Vectors Vectors::cached_values(const Array& values, const Array* scales, Index length, Index size) {
  Vectors x = by_head(values, length, size);
  x.scales = scales;
  if (scales != nullptr) x.first_scale = scales->size() / 2;
  return x;
}

void Vectors::input(Dispatch& dispatch, std::string_view name) const {
  read(dispatch, name, *this, false);
}

void Vectors::input_by_fours(Dispatch& dispatch, std::string_view name) const {
  read(dispatch, name, *this, step == 1);
}

void Vectors::output(Dispatch& dispatch, std::string_view name) const {
  locate(dispatch.output(name, &array), name, *this);
}

Problem::Problem(const primitive::Attention& attention, const Array& q, const Vectors& v,
                 Index kv_heads, const Array* mask_or_null)
    : params(attention),
      mask_kind(kind_of(mask_or_null)),
      batches(q.shape[0]),
      queries(q.shape[1]),
      keys(v.count),
      key_heads(kv_heads),
      group(q.shape[2] / kv_heads),
      behind(std::min(attention.window - 1, keys)),
      ahead(attention.causal ? 0 : std::min(attention.window - 1, queries)) {
  if (std::max(q.shape[3], v.size) > kLargestHead) {
    throw DeviceError(message("attention: got head sizes ", q.shape[3], " and ", v.size,
                              "; webgpu takes up to ", kLargestHead, ", and the cpu any"));
  }
  // A byte that is never read stands in for no mask, so that one shader serves both.
  const Array source = mask_or_null != nullptr ? *mask_or_null : scratch(q, {}, DType::kBool);
  mask = bytes_along(source, {batches, q.shape[2], queries, keys});
}

void Problem::describe(Dispatch& dispatch) const {
  dispatch.param("key_heads", key_heads)
      .param("group", group)
      .param("rows", rows())
      .param("keys", keys)
      .signed_param("lag", keys - queries)
      .signed_param("behind", behind)
      .signed_param("ahead", ahead)
      .float_param("score_factor", params.scale * std::numbers::log2e)
      .input("mask", &mask)
      .param("mask_kind", mask_kind)
      .signed_param("mask_batch", mask.strides[0])
      .signed_param("mask_head", mask.strides[1])
      .signed_param("mask_query", mask.strides[2])
      .signed_param("mask_key", mask.strides[3])
      .constant("SLAB", kSlab);
}

void Problem::describe_tiles(Dispatch& dispatch) const {
  describe(dispatch.include(is_int8() ? "attention/int8.wgsl" : "attention/float.wgsl"));
}

void Problem::weighted_input(Dispatch& dispatch, std::string_view name, const Vectors& x) const {
  dispatch.include(is_int8() ? "attention/int8_terms.wgsl" : "attention/float_terms.wgsl",
                   {{"TERMS", name}});
  is_int8() ? x.input(dispatch, name) : x.input_by_fours(dispatch, name);
}

Vectors Problem::operand(const Vectors& x) const {
  if (!is_int8()) return x;
  const Index words = ceil_div(x.size, 4);
  const Array codes = scratch(x.array, {batches, key_heads, x.count, words + 1}, DType::kInt32);
  Dispatch dispatch("attention/round.wgsl");
  x.input_by_fours(dispatch, "x");
  dispatch.param("key_heads", key_heads)
      .param("vectors", heads() * x.count)
      .param("words", words)
      .output("codes", &codes)
      .run(ceil_div(heads() * x.count, kSide));
  return by_head(codes, x.count, words);
}

Sweep::Sweep(const Problem& problem, Owner owner, Index depth, Index width)
    : blocks(ceil_div(owner == Owner::kRows ? problem.rows() : problem.keys, kTile)),
      slabs(slabs_of(width)) {
  // The most tiles that one block meets. A window's first may begin before it.
  const Index positions = problem.behind + kTile + problem.ahead;
  const Index items = owner == Owner::kRows
                          ? std::min(positions + kTile, problem.keys)
                          : std::min(positions * problem.group + kTile, problem.rows());
  const Index met = std::max<Index>(ceil_div(items, kTile), 1);

  const Index owners = problem.heads() * blocks * slabs;
  parts = std::max<Index>(std::min(kWorkgroupsToFill / owners, met / kFewestPartTiles), 1);
  rounds = ceil_div(met, parts * (kIterations / iterations_of_tile(depth)));
  tiles = ceil_div(met, parts * rounds);
  workgroups = owners * parts;
}

void Sweep::run(Dispatch& dispatch, Index round) const {
  dispatch.param("blocks", blocks)
      .param("parts", parts)
      .param("tiles", tiles)
      .param("round", round)
      .run(workgroups);
}

}  // namespace nybble::webgpu::attention
