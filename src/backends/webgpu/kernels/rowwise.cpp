#include "backends/webgpu/kernels/rowwise.h"

#include <algorithm>
#include <array>
#include <bit>

#include "backends/webgpu/arrays.h"
#include "backends/webgpu/dispatch.h"
#include "backends/webgpu/gpu.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble::webgpu {
namespace {

// A launch of a shader that is built on rows/skeleton.wgsl.
class RowKernel {
 public:
  RowKernel(std::string_view shader, const Array& x)
      : dispatch_(shader), x_(&x), columns_(x.shape.back()) {
    row_input("x", &x);
  }

  Dispatch* operator->() { return &dispatch_; }

  // An input whose rows are as long as those of x.
  RowKernel& row_input(std::string_view name, const Array* array) {
    columns_ % 4 == 0 ? dispatch_.aligned_input(name, array) : dispatch_.input(name, array);
    return *this;
  }

  void run(const Array& y) {
    // Enough to repay the barriers.
    constexpr Index kLaneColumns = 16;
    // A model's hidden state is one piece, and its vocabulary is spread over the device.
    constexpr Index kLeastPieceColumns = 8192;
    // Every piece reads the summaries of all. The longest row still gives a lane only 1024 quads.
    constexpr Index kMostPieces = 1024;

    const Index rows = row_count(x_->shape);
    const auto lanes = static_cast<std::size_t>(ceil_div(columns_, kLaneColumns));
    const Index team_size =
        std::min(static_cast<Index>(std::bit_ceil(lanes)), Dispatch::kWorkgroupSize);
    const Index piece_columns = round_up(ceil_div(columns_, kMostPieces), kLeastPieceColumns);
    const Index pieces = ceil_div(columns_, piece_columns);
    dispatch_.param("rows", rows).param("columns", columns_).param("team_size", team_size);
    dispatch_.param("pieces", pieces).param("piece_columns", piece_columns).output("y", &y);

    const auto launch = [&](const Array* parts, const Array* new_parts) {
      Dispatch(dispatch_)
          .aligned_input("parts", parts)
          .output("new_parts", new_parts)
          .run(ceil_div(rows * pieces * team_size, Dispatch::kWorkgroupSize));
    };
    if (pieces == 1) return launch(nullptr, nullptr);
    const Array parts = scratch(y, {rows, pieces, 4}, DType::kFloat32);
    launch(nullptr, &parts);
    launch(&parts, nullptr);
  }

 private:
  Dispatch dispatch_;
  const Array* x_;
  Index columns_;
};

// For a shader that is built on rows/moments.wgsl.
RowKernel norm_kernel(std::string_view shader, const primitive::Norm& norm, const Array& x) {
  RowKernel kernel(shader, x);
  kernel->flag("CENTERED", norm.centered).float_param("eps", norm.eps);
  return kernel;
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
  if (bands <= 1) return;
  const Array total{y.buffer, y.offset, {1, y.size()}, {y.size(), 1}};
  gpu_of(y).run(primitive::Reduce{primitive::BinaryOp::kAdd}, std::array{&shares},
                std::array{&total});
}

// `in` starts with the logits and the targets.
RowKernel loss_kernel(std::string_view shader, Arrays in, Index ignore_index) {
  const Index classes = in[0]->shape[1];
  if (const std::optional<Index> target = first_outside(*in[1], 0, classes, ignore_index)) {
    throw IndexError(message("cross_entropy: got target ", *target, " for ", classes,
                             " classes; expected one of them, or ", ignore_index,
                             " to ignore the row"));
  }
  RowKernel kernel(shader, *in[0]);
  kernel->input("targets", in[1]).long_param("ignored", ignore_index);
  return kernel;
}

}  // namespace

void run(const primitive::Norm& params, Arrays in, Arrays out) {
  norm_kernel("rows/norm.wgsl", params, *in[0])
      .row_input("weight", in[1])
      .row_input("bias", in[2])
      .run(*out[0]);
}

void run(const primitive::NormGradient& params, Arrays in, Arrays out) {
  const Array& x = *in[0];
  const Array moments = scratch(x, {row_count(x.shape), 2}, DType::kFloat32);
  norm_kernel("rows/norm_moments.wgsl", params.norm, x).run(moments);
  if (params.for_weight) return weight_gradient(x, moments, *in[2], *out[0]);
  RowKernel kernel("rows/norm_gradient.wgsl", x);
  kernel->flag("CENTERED", params.norm.centered).input("moments", &moments);
  kernel.row_input("weight", in[1]).row_input("cotangent", in[2]).run(*out[0]);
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
  loss_kernel("rows/cross_entropy.wgsl", in, params.ignore_index).run(*out[0]);
}

void run(const primitive::CrossEntropyGradient& params, Arrays in, Arrays out) {
  RowKernel kernel = loss_kernel("rows/cross_entropy_gradient.wgsl", in, params.ignore_index);
  kernel->input("cotangent", in[2]);
  kernel.run(*out[0]);
}

void run(const primitive::Softmax& /*params*/, Arrays in, Arrays out) {
  RowKernel("rows/softmax.wgsl", *in[0]).run(*out[0]);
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
