// The kernels that turn values into codes.

#include <algorithm>
#include <bit>
#include <numeric>

#include "backends/webgpu/arrays.h"
#include "backends/webgpu/dispatch.h"
#include "backends/webgpu/kernels/decoding.h"
#include "backends/webgpu/kernels/formats.h"
#include "backends/webgpu/kernels/movement.h"
#include "formats/elements.h"
#include "formats/scales.h"

namespace nybble::webgpu {
namespace {

// A matrix cut into blocks, which may be ragged but are no larger than it.
struct Blocks {
  Index across() const { return ceil_div(columns, width); }
  Index count() const { return ceil_div(rows, height) * across(); }

  Index rows;
  Index columns;
  Index height;
  Index width;
};

// `x` is plain, and holds the matrix in row-major order.
void find_peaks(Array x, Blocks blocks, const Array& y) {
  constexpr Index kLanes = Dispatch::kWorkgroupSize;
  constexpr Index kLeastPerLane = 4;
  constexpr Index kShare = 64 * kLanes;
  for (;;) {
    const Index size = blocks.height * blocks.width;
    const Index pieces = ceil_div(size, kShare);
    const Index count = blocks.count() * pieces;
    const auto team = static_cast<Index>(std::bit_floor(
        static_cast<std::uint64_t>(std::clamp<Index>(size / kLeastPerLane, 1, kLanes))));
    const Array peaks = pieces == 1 ? y : scratch(y, {count}, DType::kFloat32);
    Dispatch("formats/peaks.wgsl")
        .input("x", &x)
        .layout("x_at", x.shape, x.strides)
        .output("y", &peaks)
        .param("rows", blocks.rows)
        .param("columns", blocks.columns)
        .param("height", blocks.height)
        .param("width", blocks.width)
        .param("across", blocks.across())
        .param("pieces", pieces)
        .param("share", kShare)
        .param("team", team)
        .param("count", count)
        .run(ceil_div(count, kLanes / team));
    if (pieces == 1) return;
    x = peaks;
    blocks = {blocks.count(), pieces, 1, pieces};
  }
}

// Writes all parts of `y` but its codes, and returns a factor for each scale. With the rule
// "given", `peaks` is the multiplier.
Array choose_scales(std::string_view rule, const Array& peaks, const Array* tensor_peak,
                    const Array& y, const Fault& fault) {
  const Quantized& parts = *y.quantized;
  const Encoding& encoding = parts.encoding;
  const Array& scales = parts.scales.value();
  const bool is_nvfp4 = encoding.family() == Family::kNvfp4;
  const TensorScale kind = encoding.tensor_scale;

  Array factors = scratch(y, scales.shape, DType::kFloat32);
  Dispatch dispatch("formats/scales.wgsl", {{"RULE", rule}, {"DTYPE", name(scales.dtype)}});
  dispatch.input("peaks", &peaks)
      .input("tensor_peak", is_nvfp4 ? tensor_peak : nullptr)
      .output("factors", &factors)
      .output("zero_points", address_of(parts.zero_points))
      .output("tensor_scale", address_of(parts.tensor_scale))
      .atomic_output("fault", fault.flag())
      .param("across", encoding.scale_columns(row_length(y.shape)))
      .param("repeats", is_nvfp4 ? encoding.block.rows : 1)
      .float_param("largest", traits_of(encoding.element).largest)
      .float_param("largest_multiplier", largest_multiplier(encoding, y.dtype))
      .float_param("eps", encoding.rule.eps)
      .param("pow2", Index{encoding.rule.pow2})
      .param("rounds_up", Index{encoding.rule.scale_rule == ScaleRule::kUp})
      .param("divides", Index{kind == TensorScale::kDivides})
      .float_param("amax_unit", kind == TensorScale::kMultiplies ? kAmaxToScale : 1)
      // Decoding multiplies an amax by a block's scale first.
      .float_param("headroom", kind == TensorScale::kAmax ? traits_of(Element::kE4M3).largest : 1);
  run_elementwise(dispatch, scales);
  return factors;
}

void write_codes(const Array& x, const Array& factors, const Array* seed, const Array& y) {
  const Encoding& encoding = *y.encoding();
  const Index columns = row_length(y.shape);
  const Index run = 32 / std::gcd(32, traits_of(encoding.element).bits);
  const Index runs = ceil_div(columns, run);
  const bool has_whole_fours = is_row_major(x.shape, x.strides) && columns % 4 == 0;

  Dispatch dispatch("formats/quantize.wgsl", {{"ELEMENT", name(encoding.element)}});
  has_whole_fours ? dispatch.aligned_input("x", &x) : dispatch.input("x", &x);
  scale_indices(dispatch, "y", y);
  dispatch.layout("x_at", x.shape, x.strides)
      .input("factors", &factors)
      .input("seed", encoding.rule.stochastic ? seed : nullptr)
      .output("y", &y)
      .constant("RUN", run)
      .flag("FOURS_SHARE_A_BLOCK", encoding.block.columns % 4 == 0)
      .param("y_columns", columns)
      .param("row_bytes", y.row_bytes())
      .param("runs", runs)
      .run_each(row_count(y.shape) * runs);
}

// As formats/scales.wgsl names its functions.
std::string_view rule_of(Family family) {
  constexpr std::string_view kRules[] = {"fp8", "mx", "nvfp4", "integer"};
  return kRules[static_cast<std::size_t>(family)];
}

}  // namespace

Array block_peaks(const Array& x, BlockShape block) {
  const Index rows = row_count(x.shape);
  const Index columns = row_length(x.shape);
  const Blocks blocks{rows, columns, std::min(block.rows, rows),
                      block.columns != 0 ? std::min(block.columns, columns) : columns};
  Array peaks = scratch(x, {blocks.count()}, DType::kFloat32);
  find_peaks(x, blocks, peaks);
  return peaks;
}

void run(const primitive::Peak& /*params*/, Arrays in, Arrays out) {
  const Index size = in[0]->size();
  const Index width = std::max<Index>(size, 1);
  find_peaks(plain_values(*in[0]), {1, width, 1, width}, *out[0]);
}

void run(const primitive::Quantize& params, Arrays in, Arrays out) {
  const Array& y = *out[0];
  const Encoding& encoding = *y.encoding();
  const bool searches = !encoding.has_elements() || encoding.rule.refine;
  if (searches || y.size() == 0) {
    run_on_host(params, in, out);
    return;
  }

  const Array x = plain_values(*in[0]);
  const Array* peak = in[1];
  const Array* multiplier = in[2];
  const Fault fault(y, /*can_fail=*/encoding.family() > Family::kMx);
  const Array factors =
      multiplier != nullptr
          ? choose_scales("given", *multiplier, nullptr, y, fault)
          : choose_scales(rule_of(encoding.family()),
                          encoding.has_one_scale() ? *peak : block_peaks(x, encoding.block), peak,
                          y, fault);
  write_codes(x, factors, in[4], y);
  fault.raise(params, in, out);
}

void run(const primitive::EncodeElements& params, Arrays in, Arrays out) {
  Dispatch dispatch("formats/encode_elements.wgsl", {{"ELEMENT", name(params.element)}});
  const Fault fault(*in[0], /*can_fail=*/!has_nan(params.element));
  dispatch.input("x", in[0])
      .atomic_output("fault", fault.flag())
      .param("saturates", Index{params.saturate});
  run_elementwise(dispatch, *out[0]);
  fault.raise(params, in, out);
}

}  // namespace nybble::webgpu
