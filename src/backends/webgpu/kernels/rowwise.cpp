#include "backends/webgpu/kernels/rowwise.h"

#include <algorithm>
#include <array>
#include <bit>

#include "backends/webgpu/arrays.h"
#include "backends/webgpu/dispatch.h"
#include "backends/webgpu/kernels/elementwise.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble::webgpu {
namespace {

// An input that is read a quad at a time along its rows.
void row_input(Dispatch& dispatch, std::string_view name, const Array* array) {
  const bool has_whole_quads = array != nullptr && array->shape.back() % 4 == 0;
  has_whole_quads ? dispatch.aligned_input(name, array) : dispatch.input(name, array);
}

// Runs a shader that is built on rows/skeleton.wgsl.
void run_rows(Dispatch dispatch, const Array& x, const Array& y) {
  // Enough to repay the barriers.
  constexpr Index kLaneColumns = 16;
  // A model's hidden state is one piece, and its vocabulary is spread over the device.
  constexpr Index kLeastPieceColumns = 8192;
  // Every piece reads the summaries of all. The longest row still gives a lane only 1024 quads.
  constexpr Index kMostPieces = 1024;

  const Index rows = row_count(x.shape);
  const Index columns = x.shape.back();
  const auto lanes = static_cast<std::size_t>(ceil_div(columns, kLaneColumns));
  const Index team_size =
      std::min(static_cast<Index>(std::bit_ceil(lanes)), Dispatch::kWorkgroupSize);
  const Index piece_columns = round_up(ceil_div(columns, kMostPieces), kLeastPieceColumns);
  const Index pieces = ceil_div(columns, piece_columns);
  dispatch.param("rows", rows).param("columns", columns).param("team_size", team_size);
  dispatch.param("pieces", pieces).param("piece_columns", piece_columns).output("y", &y);
  row_input(dispatch, "x", &x);

  const auto launch = [&](const Array* parts, const Array* new_parts) {
    Dispatch(dispatch)
        .aligned_input("parts", parts)
        .output("new_parts", new_parts)
        .run(ceil_div(rows * pieces * team_size, Dispatch::kWorkgroupSize));
  };
  if (pieces == 1) {
    launch(nullptr, nullptr);
  } else {
    const Array parts = scratch(y, {rows, pieces, 4}, DType::kFloat32);
    launch(nullptr, &parts);
    launch(&parts, nullptr);
  }
}

Dispatch for_norm(std::string_view shader, const primitive::Norm& norm) {
  Dispatch dispatch(shader);
  dispatch.flag("CENTERED", norm.centered).float_param("eps", norm.eps);
  return dispatch;
}

void weight_gradient(const Array& x, const Array& moments, const Array& cotangent, const Array& y) {
  constexpr Index kBandRows = 32;
  const Index rows = row_count(x.shape);
  const Index bands = ceil_div(rows, kBandRows);
  const Array shares = bands > 1 ? scratch(y, {1, bands, y.size()}, DType::kFloat32) : y;
  Dispatch("rows/norm_weight_gradient.wgsl")
      .param("rows", rows)
      .param("columns", y.size())
      .param("band_rows", kBandRows)
      .input("x", &x)
      .input("moments", &moments)
      .input("cotangent", &cotangent)
      .output("y", &shares)
      .run_each(shares.size());
  if (bands > 1)
    run(primitive::Reduce{primitive::BinaryOp::kAdd}, std::array{&shares}, std::array{&y});
}

// `in` starts with the logits and the targets.
Dispatch for_loss(std::string_view shader, Arrays in, Index ignore_index) {
  const Index classes = in[0]->shape[1];
  if (const std::optional<Index> target = first_outside(*in[1], 0, classes, ignore_index)) {
    throw IndexError(message("cross_entropy: got target ", *target, " for ", classes,
                             " classes; expected one of them, or ", ignore_index,
                             " to ignore the row"));
  }
  Dispatch dispatch(shader);
  dispatch.input("targets", in[1]).long_param("ignored", ignore_index);
  return dispatch;
}

}  // namespace

void run(const primitive::Norm& params, Arrays in, Arrays out) {
  Dispatch dispatch = for_norm("rows/norm.wgsl", params);
  row_input(dispatch, "weight", in[1]);
  row_input(dispatch, "bias", in[2]);
  run_rows(dispatch, *in[0], *out[0]);
}

void run(const primitive::NormGradient& params, Arrays in, Arrays out) {
  const Array& x = *in[0];
  const Array moments = scratch(x, {row_count(x.shape), 2}, DType::kFloat32);
  run_rows(for_norm("rows/norm_moments.wgsl", params.norm), x, moments);
  if (params.for_weight) {
    weight_gradient(x, moments, *in[2], *out[0]);
    return;
  }
  Dispatch dispatch = for_norm("rows/norm_gradient.wgsl", params.norm);
  row_input(dispatch, "weight", in[1]);
  row_input(dispatch, "cotangent", in[2]);
  run_rows(dispatch.input("moments", &moments), x, *out[0]);
}

void run(const primitive::SwigluGradient& /*params*/, Arrays in, Arrays out) {
  Dispatch("rows/swiglu_gradient.wgsl")
      .input("gate", in[0])
      .input("up", in[1])
      .input("cotangent", in[2])
      .output("y", out[0])
      .run_each(out[0]->size());
}

void run(const primitive::CrossEntropy& params, Arrays in, Arrays out) {
  run_rows(for_loss("rows/cross_entropy.wgsl", in, params.ignore_index), *in[0], *out[0]);
}

void run(const primitive::CrossEntropyGradient& params, Arrays in, Arrays out) {
  Dispatch dispatch = for_loss("rows/cross_entropy_gradient.wgsl", in, params.ignore_index);
  run_rows(dispatch.input("cotangent", in[2]), *in[0], *out[0]);
}

void run(const primitive::Softmax& /*params*/, Arrays in, Arrays out) {
  run_rows(Dispatch("rows/softmax.wgsl"), *in[0], *out[0]);
}

void run(const primitive::Rope& params, Arrays in, Arrays out) {
  const Shape& shape = in[0]->shape;
  Dispatch("rows/rope.wgsl")
      .flag("ADJACENT", params.pairing == RopePairing::kAdjacent)
      .param("columns", shape.back())
      .param("position_size", shape[shape.size() - 2] * shape.back())
      .param("positions", in[1]->shape[0])
      .param("pairs", in[1]->shape[1])
      .input("x", in[0])
      .input("cosines", in[1])
      .input("sines", in[2])
      .output("y", out[0])
      .run_each(out[0]->size());
}

}  // namespace nybble::webgpu
