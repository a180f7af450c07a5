#include "ops/segmented.h"

#include "nybble/ops/creation.h"
#include "nybble/ops/products.h"
#include "ops/checks.h"
#include "ops/int8_limit.h"

namespace nybble {
namespace {

using primitive::SegmentedLinear;

// Each op here is linear in its first two inputs, so their derivatives are each other. The indices
// and the counts are their last two.
struct Segments {
  Tensor indices;  // Undefined if the experts come in order.
  Tensor counts;
};

Segments segments_of(const Call& c) {
  return {c.input(c.input_count() - 2), c.input(c.input_count() - 1)};
}

Tensor project(const SegmentedLinear& params, const Tensor& x, const Tensor& w,
               const Segments& segments, const Tensor& bias = {});
Tensor outer_sums(const Tensor& a, const Tensor& b, const Segments& segments, Index experts);

constexpr SegmentedLinear kForward{Activations::kFloat, false};
constexpr SegmentedLinear kTransposed{Activations::kFloat, true};

// Gradients pass straight through the rounding of activations.
Tensor input_gradient(const Call& c, const Tensor& t) {
  const bool transposed = c.params<SegmentedLinear>().transposed;
  return project(transposed ? kForward : kTransposed, t, c.input(1), segments_of(c));
}

Tensor weight_gradient(const Call& c, const Tensor& t) {
  const bool transposed = c.params<SegmentedLinear>().transposed;
  const Tensor x = c.input(0);
  return outer_sums(transposed ? x : t, transposed ? t : x, segments_of(c), c.shape(1)[0]);
}

Tensor bias_gradient(const Call& c, const Tensor& t) {
  const Tensor unit = ones({t.shape(0), 1}, t.dtype(), t.device());
  return reshape(outer_sums(unit, t, segments_of(c), c.shape(2)[0]), c.shape(2));
}

const Op kSegmentedLinear{.name = "segmented_linear",
                          .rules = {{{kSecond | kLaterInputs, input_gradient},
                                     {kFirst | kLaterInputs, weight_gradient},
                                     {kLaterInputs, bias_gradient}}},
                          .takes_encoded = true};

Tensor left_gradient(const Call& c, const Tensor& t) {
  return project(kForward, c.input(1), t, segments_of(c));
}

Tensor right_gradient(const Call& c, const Tensor& t) {
  return project(kTransposed, c.input(0), t, segments_of(c));
}

const Op kSegmentedOuter{.name = "segmented_outer",
                         .rules = {{{kSecond | kThird | kLaterInputs, left_gradient},
                                    {kFirst | kThird | kLaterInputs, right_gradient}}}};

Tensor project(const SegmentedLinear& params, const Tensor& x, const Tensor& w,
               const Segments& segments, const Tensor& bias) {
  return dispatch(kSegmentedLinear, params, {dense(x), w, bias, segments.indices, segments.counts},
                  {{x.shape(0), w.shape(params.transposed ? 2 : 1)}, x.dtype()});
}

Tensor outer_sums(const Tensor& a, const Tensor& b, const Segments& segments, Index experts) {
  return dispatch(kSegmentedOuter, primitive::SegmentedOuter{},
                  {dense(a), dense(b), segments.indices, segments.counts},
                  {{experts, a.shape(1), b.shape(1)}, a.dtype()});
}

void check_operands(const Tensor& x, const Tensor& w, const Segments& segments,
                    const LinearOptions& options) {
  constexpr std::string_view kName = "segmented_linear";
  if (x.ndim() != 2 || w.ndim() != 3 || x.shape(1) != w.shape(2)) {
    throw ShapeError(message(kName, ": got x ", x.shape(), " and w ", w.shape(),
                             "; expected [M, K] and [E, N, K]"));
  }
  const Shape listed = segments.indices.defined() ? segments.indices.shape() : Shape{w.shape(0)};
  if (listed.size() != 1 || listed != segments.counts.shape()) {
    throw ShapeError(message(kName, ": got indices ", listed, " and counts ",
                             segments.counts.shape(), "; expected two vectors of one length"));
  }
  if (options.bias && options.bias->shape() != Shape{w.shape(0), w.shape(1)}) {
    throw ShapeError(message(kName, ": got w ", w.shape(), " and bias ", options.bias->shape(),
                             "; expected [E, N, K] and [E, N]"));
  }
  require_floating(kName, "x", x.dtype());
  require_floating(kName, "w", w.dtype());
  if (options.bias) require_floating(kName, "bias", options.bias->dtype());
  if (segments.indices.defined()) require_integer(kName, "indices", segments.indices.dtype());
  require_integer(kName, "counts", segments.counts.dtype());
  check_int8_depth(kName, w, options.activations);
}

Tensor checked_product(const Tensor& x, const Tensor& w, const Segments& segments,
                       const LinearOptions& options) {
  check_operands(x, w, segments, options);
  const DType dtype = promote_types(x.dtype(), w.dtype());
  const DType sums = options.activations == Activations::kInt8 ? DType::kFloat32 : widened(dtype);
  // The kernel reads a weight as it is stored only when it sums in float32.
  const bool converts = sums == DType::kFloat64 || (!w.format() && w.dtype() == DType::kFloat64);
  return project({options.activations, false}, dense(x, sums), converts ? w.dequantize(sums) : w,
                 segments, dense(options.bias, sums))
      .cast(dtype);
}

// Other dtypes are left for `check_operands` to refuse.
Tensor as_int64(const Tensor& x) { return is_integer(x.dtype()) ? dense(x, DType::kInt64) : x; }

}  // namespace

Tensor segmented_linear(const Tensor& x, const Tensor& w, const Tensor& indices,
                        const Tensor& counts, const LinearOptions& options) {
  return checked_product(x, w, {as_int64(indices), as_int64(counts)}, options);
}

Tensor linear_by_expert(const Tensor& x, const Tensor& w, const Tensor& counts,
                        Activations activations) {
  return checked_product(x, w, {.counts = as_int64(counts)}, {.activations = activations});
}

}  // namespace nybble
