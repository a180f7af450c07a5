#include "ops/fitted.h"

#include <cmath>

#include "backends/cpu/fitting.h"
#include "core/shapes.h"
#include "nybble/ops/creation.h"
#include "nybble/ops/math.h"
#include "ops/checks.h"
#include "ops/encode.h"
#include "ops/parts.h"

namespace nybble {
namespace {

void refuse_contradictions(const QuantizeOptions& options) {
  if (options.importance && options.input_moments) {
    throw FormatError("quantize: input_moments takes the place of importance; pass only one");
  }
  const std::string_view asked = options.input_moments ? "input_moments"
                                 : options.importance  ? "importance"
                                                       : "search";
  const std::pair<bool, std::string_view> others[] = {
      {options.multiplier.has_value(), "multiplier"},
      {options.eps.value_or(0) != 0, "eps"},
      {options.refine, "refine"},
      {options.stochastic, "stochastic"},
      {options.hadamard, "hadamard"},
      {options.columnwise, "columnwise"},
  };
  for (const auto& [is_given, other] : others) {
    if (!is_given) continue;
    throw FormatError(message("quantize: ", asked, " chooses the scales and codes of one copy, so ",
                              "it does not go with ", other, "; pass only one"));
  }
}

bool is_finite(const Tensor& x) { return x.size() == 0 || std::isfinite(peak_of(x).item<float>()); }

Tensor checked_importance(const Tensor& given, const Shape& shape) {
  if (is_complex(given.dtype())) require_floating("quantize", "importance", given.dtype());
  if (!broadcasts_to(given.shape(), shape)) {
    throw ShapeError(message("quantize: got importance ", given.shape(), " for shape ", shape,
                             "; expected one weight for each column, or each value"));
  }
  Tensor weights = dense(given, DType::kFloat32);
  if (!is_finite(weights) || (weights.size() > 0 && min(weights).item<float>() < 0)) {
    throw ValueError("quantize: importance holds a weight that is negative or not finite");
  }
  return weights;
}

Tensor checked_moments(const Tensor& given, const Shape& shape) {
  if (is_complex(given.dtype())) require_floating("quantize", "input_moments", given.dtype());
  const Shape square{row_length(shape), row_length(shape)};
  if (given.shape() != square) {
    throw ShapeError(message("quantize: got input_moments ", given.shape(), " for shape ", shape,
                             "; expected ", square));
  }
  Tensor moments = dense(given.to(Device()), DType::kFloat32);
  if (!is_finite(moments)) {
    throw ValueError("quantize: input_moments holds a value that is not finite in float32");
  }
  return moments;
}

// The storage of a CPU tensor, once the work that is queued on it is done.
const Array& settled(const Tensor& x) {
  if (!x.format()) {
    x.data();
    return array_of(x);
  }
  const Parts parts = parts_of(x);
  for (const auto part : kArrayParts) {
    if ((parts.*part).defined()) (parts.*part).data();
  }
  return array_of(x);
}

// In a layout that `settled` takes.
Tensor on_host(const Tensor& x) {
  return (array_of(x).is_plain() ? x : x.dequantize(DType::kFloat32)).to(Device());
}

Tensor encode_compensated(const Tensor& x, const Encoding& encoding, const Tensor& given) {
  const Tensor moments = checked_moments(given, x.shape());
  const Tensor values = on_host(x);
  const Tensor q = encode(values, encoding, x.dtype(), {});
  if (!is_finite(values)) {
    throw FormatError(
        "quantize: the tensor holds NaN or infinity, which input_moments would spread along its "
        "row; pass finite values");
  }
  if (x.size() > 0) cpu::compensate(settled(values), moments.as_span<float>().data(), settled(q));
  return q.to(x.device());
}

}  // namespace

Tensor encode_fitted(const Tensor& x, const Encoding& encoding, const QuantizeOptions& options) {
  refuse_contradictions(options);
  if (options.input_moments) return encode_compensated(x, encoding, *options.input_moments);
  const Tensor weights = options.importance ? checked_importance(*options.importance, x.shape())
                                            : ones({}, DType::kFloat32, x.device());
  if (!encoding.has_elements()) {
    return encode(x, encoding, x.dtype(),
                  {.importance = broadcast_to(weights.to(x.device()), x.shape())});
  }
  const Tensor values = on_host(x);
  const Tensor q = encode(values, encoding, x.dtype(), {});
  if (x.size() > 0) {
    const Tensor importance = broadcast_to(weights.to(Device()), x.shape());
    cpu::search_scales(settled(values), settled(importance), settled(q));
  }
  return q.to(x.device());
}

}  // namespace nybble
