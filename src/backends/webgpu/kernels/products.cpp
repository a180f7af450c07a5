#include "backends/webgpu/kernels/products.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>
#include <vector>

#include "backends/webgpu/arrays.h"
#include "backends/webgpu/dispatch.h"
#include "backends/webgpu/kernels/decoding.h"
#include "backends/webgpu/kernels/formats.h"
#include "backends/webgpu/kernels/gemm.h"
#include "backends/webgpu/kernels/indexing.h"
#include "backends/webgpu/kernels/movement.h"
#include "backends/webgpu/kernels/packing.h"

namespace nybble::webgpu {
namespace {

// A bias [..., N] as matrices whose rows are all the same.
std::optional<Array> as_rows(const Array* bias) {
  if (bias == nullptr) return std::nullopt;
  Array rows = *bias;
  rows.shape.insert(bias->ndim() - 1, 1);
  rows.strides.insert(bias->ndim() - 1, 0);
  return rows;
}

// A product whose left operand is x rounded to int8: as codes and scales, or as their products.
Gemm with_rounded(const Array& x, Sums sums, bool by_rows) {
  const Index chunks = ceil_div(x.shape[1], kChunk);
  Gemm gemm{.sums = sums};
  if (sums == Sums::kFloat) {
    gemm.a = scratch(x, {x.shape[0], chunks * kChunk}, DType::kFloat32);
  } else {
    gemm.a = scratch(x, {x.shape[0], chunks * kChunk}, DType::kInt8);
    gemm.a_scales = scratch(x, {x.shape[0], chunks}, DType::kFloat32);
  }
  const std::optional<Array> peaks =
      by_rows && x.size() > 0 ? std::optional(block_peaks(x, {1, 0})) : std::nullopt;
  Dispatch("products/round_activations.wgsl")
      .param("depth", x.shape[1])
      .param("chunks", chunks)
      .input("x", &x)
      .input("peaks", address_of(peaks))
      .output("y", &gemm.a)
      .output("scales", address_of(gemm.a_scales))
      .run_each(x.shape[0] * chunks);
  // A plain weight has no zeros to meet the padding.
  if (sums == Sums::kFloat) gemm.a.shape = x.shape;
  return gemm;
}

// A matrix of activations, which is rounded once for all the weights that take it in one form.
class LeftOperand {
 public:
  LeftOperand(Array x, Activations activations) : x_(std::move(x)), activations_(activations) {}

  Gemm times(const Array& w, const Array* bias, const Array& y) {
    Gemm gemm = activations_ == Activations::kInt8 ? rounded_for(w) : Gemm{.a = x_};
    gemm.b = plain_if_floats(w);
    gemm.bias = as_rows(bias);
    gemm.y = y;
    return gemm;
  }

 private:
  // Weights without integer codes meet the same rounded activations, as floats.
  const Gemm& rounded_for(const Array& w) {
    const bool by_rows = !w.quantized || w.encoding()->block.columns == 0;
    const Sums scaled = by_rows ? Sums::kRowScaled : Sums::kChunkScaled;
    const Sums sums = has_integer_chunks(w) ? scaled : Sums::kFloat;
    const auto [place, is_new] = rounded_.try_emplace({sums, by_rows});
    if (is_new) place->second = with_rounded(x_, sums, by_rows);
    return place->second;
  }

  Array x_;
  Activations activations_;
  std::map<std::pair<Sums, bool>, Gemm> rounded_;
};

// The rows of x that `segments` name, one after another.
Array gather_rows(const Array& x, std::span<const Segment> segments) {
  std::vector<Index> rows;
  rows.reserve(static_cast<std::size_t>(x.shape[0]));
  for (const Segment& segment : segments) {
    for (Index i = 0; i < segment.rows; ++i) rows.push_back(segment.first + i);
  }
  const Array positions = scratch(x, {std::ssize(rows)}, DType::kInt64);
  send(rows.data(), positions);
  const Array gathered = scratch(x, {std::ssize(rows), x.shape[1]}, x.dtype);
  run(primitive::Gather{.axis = 0, .rank = 1}, std::array{&x, &positions}, std::array{&gathered});
  return gathered;
}

}  // namespace

bool has_integer_product(const Array& weight) { return has_integer_chunks(weight); }

void run(const primitive::Matmul& /*params*/, Arrays in, Arrays out) {
  const DType dtype = in[0]->dtype;
  const Sums exact = dtype == DType::kInt8 ? Sums::kInt8 : Sums::kLong;
  multiply({.sums = is_floating(dtype) ? Sums::kFloat : exact,
            .a = *in[0],
            .b = transposed(*in[1]),
            .bias = in[2] != nullptr ? std::optional(*in[2]) : std::nullopt,
            .y = *out[0]});
}

void run(const primitive::Linear& params, Arrays in, Arrays out) {
  LeftOperand x(as_matrix(*in[0]), params.activations);
  for (std::size_t i = 0; i < out.size(); ++i) {
    multiply(x.times(*in[2 * i + 1], in[2 * i + 2], as_matrix(*out[i])));
  }
}

void run(const primitive::LinearTransposed& /*params*/, Arrays in, Arrays out) {
  Gemm gemm{.a = as_matrix(*in[0]), .b = plain_if_floats(*in[1]), .y = as_matrix(*out[0])};
  gemm.turn_b();
  multiply(gemm);
}

void run(const primitive::SegmentedLinear& params, Arrays in, Arrays out) {
  const Array& x = *in[0];
  const Array& w = *in[1];
  const Array& y = *out[0];
  const auto product = [&](Index rows) {
    Gemm gemm = LeftOperand(sliced(as_matrix(x), 0, 0, rows), params.activations)
                    .times(w, in[2], sliced(y, 0, 0, rows));
    if (params.transposed) gemm.turn_b();
    return gemm;
  };
  // Counts that come without indices need no check, so they can stay on the device.
  if (in[3] == nullptr && w.shape[0] <= kMostRuns) {
    multiply_runs(product(x.shape[0]), *in[4]);
    return;
  }
  std::vector<GemmPart> parts;
  Index reached = 0;
  for (const auto& [expert, first, rows] : fetch_segments(in[3], *in[4], w.shape[0], x.shape[0])) {
    reached = first + rows;
    parts.push_back({expert, first, reached, 0, x.shape[1]});
  }
  multiply(product(reached), parts);
  fill_with_zeros(sliced(y, 0, reached, y.shape[0]));
}

void run(const primitive::SegmentedOuter& /*params*/, Arrays in, Arrays out) {
  Array a = *in[0];
  Array b = *in[1];
  const Array& y = *out[0];
  const Index experts = y.shape[0];
  std::vector<Segment> segments = fetch_segments(in[2], *in[3], experts, a.shape[0]);

  // The rows of an expert must be one run of the depth.
  if (!std::ranges::is_sorted(segments, {}, &Segment::expert)) {
    std::ranges::stable_sort(segments, {}, &Segment::expert);
    a = gather_rows(a, segments);
    b = gather_rows(b, segments);
  }
  std::vector<GemmPart> parts;
  parts.reserve(static_cast<std::size_t>(experts));
  auto segment = segments.begin();
  for (Index expert = 0, end = 0; expert < experts; ++expert) {
    const Index first = end;
    for (; segment != segments.end() && segment->expert == expert; ++segment) end += segment->rows;
    parts.push_back({expert, 0, y.shape[1], first, end});
  }
  b.shape.insert(0, experts);
  b.strides.insert(0, 0);
  multiply({.a = transposed(a), .b = transposed(b), .y = y}, parts);
}

}  // namespace nybble::webgpu
