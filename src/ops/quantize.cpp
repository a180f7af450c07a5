#include "nybble/quantize.h"

#include <array>
#include <bit>
#include <cmath>

#include "backends/backend.h"
#include "formats/scales.h"
#include "nybble/ops/arrange.h"
#include "nybble/ops/creation.h"
#include "nybble/ops/logic.h"
#include "nybble/ops/math.h"
#include "nybble/ops/products.h"
#include "nybble/random.h"
#include "ops/axes.h"
#include "ops/encode.h"
#include "ops/fitted.h"
#include "ops/parts.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

// Gradients pass straight through rounding.
const Op kQuantize{.name = "quantize", .rules = {kPassThrough}, .takes_encoded = true};
const Op kDequantize{.name = "dequantize", .rules = {kPassThrough}, .takes_encoded = true};
const Op kPack{.name = "pack", .rules = {kPassThrough}, .takes_encoded = true};
const Op kPeak{.name = "amax", .takes_encoded = true};
const Op kEncodeElements{.name = "encode_elements"};
const Op kDecodeElements{.name = "decode_elements"};

void check_given_options(const FormatSpec& format, const QuantizeOptions& options) {
  const std::pair<bool, std::string_view> given[] = {
      {options.pow2.has_value(), "pow2"},
      {options.eps.has_value(), "eps"},
      {options.multiplier.has_value(), "multiplier"},
      {options.element.has_value(), "element"},
      {options.rule.has_value(), "rule"},
      {options.seed.has_value(), "seed"},
      {options.block.has_value(), "block"},
      {options.importance.has_value(), "importance"},
      {options.search, "search"},
      {options.input_moments.has_value(), "input_moments"},
  };
  for (const auto& [is_given, option] : given) {
    if (is_given) require_option("quantize", format, option);
  }
  if (options.multiplier && (options.pow2.value_or(false) || options.eps.value_or(0) != 0)) {
    throw FormatError("quantize: pow2 and eps scale from the data; pass them or a multiplier");
  }
  // A GPU's kernel would have to wait to say so.
  if (options.multiplier) scale_for_multiplier("quantize", *options.multiplier);
}

Encoding chosen_encoding(const FormatSpec& format, const QuantizeOptions& options) {
  check_given_options(format, options);
  Encoding encoding(format);
  encoding.element = options.element.value_or(format.element);
  encoding.block = options.block.value_or(format.block);
  encoding.rule = {.pow2 = options.pow2.value_or(format.rule.pow2),
                   .eps = options.eps.value_or(0),
                   .scale_rule = options.rule.value_or(format.rule.scale_rule),
                   .hadamard = options.hadamard,
                   .stochastic = options.stochastic,
                   .refine = options.refine};
  return encoding;
}

Tensor quantize_with(const Tensor& x, const Encoding& encoding, FunctionRef<Tensor()> encoder) {
  require_floating("quantize", "x", x.dtype());
  encoding.check("quantize", x.shape());
  return dispatch_composite(kQuantize, primitive::Quantize{}, {x}, encoder);
}

// What the columnwise copy is made from.
Tensor transposed_values(const Tensor& x, const Encoding& encoding) {
  const Tensor values = array_of(x).is_plain() ? x : x.dequantize(widened(x.dtype()));
  if (encoding.has_one_scale()) return x.ndim() == 0 ? values : moveaxis(values, -1, 0);
  const Tensor columns = transpose(as_matrix(values));
  return encoding.rule.hadamard ? hadamard_transform(columns) : columns;
}

bool takes_one_pass(const Tensor& x, const Encoding& encoding) {
  return x.device().backend().quantizes_both_ways() && encoding.has_elements() &&
         !encoding.rule.refine && x.size() > 0 && (x.ndim() == 2 || !encoding.has_one_scale());
}

}  // namespace

Tensor peak_of(const Tensor& x) {
  const ScopedRecording off(false);
  return dispatch(kPeak, primitive::Peak{}, {x}, {{1}, DType::kFloat32});
}

Tensor single_value(std::string_view op, std::string_view option, const Tensor& value) {
  if (value.size() != 1) {
    throw ShapeError(message(op, ": got ", option, " ", value.shape(), "; expected one value"));
  }
  const ScopedRecording off(false);
  return reshape(dense(value, DType::kFloat32), {1});
}

Tensor encode(const Tensor& x, const Encoding& encoding, DType dtype, const EncodeInputs& inputs) {
  const ScopedRecording off(false);
  const bool has_columnwise = inputs.columnwise || encoding.rule.hadamard;
  if (has_columnwise) encoding.check("quantize (columnwise)", encoding.columnwise_shape(x.shape()));

  Tensor seed = inputs.seed;
  if (encoding.rule.stochastic && !seed.defined()) {
    seed = randint(default_rng(), 0, INT64_MAX, {1}, DType::kInt64, x.device());
  }
  Tensor peak = inputs.peak;
  if (encoding.needs_peak() && !inputs.multiplier.defined() && !peak.defined()) peak = peak_of(x);
  std::vector<Tensor> operands = {x, peak, inputs.multiplier, inputs.importance, seed};
  const TensorSpec rows{x.shape(), dtype, &encoding};
  if (!has_columnwise) return dispatch(kQuantize, primitive::Quantize{}, operands, rows);

  const Tensor columns = transposed_values(x, encoding);
  const Encoding of_columns = encoding.columnwise();
  const Tensor columns_seed = seed.defined() ? ~seed : seed;
  const bool has_same_values = array_of(x).is_plain() && !encoding.rule.hadamard;
  std::vector<Tensor> copies;
  if (has_same_values && takes_one_pass(x, encoding)) {
    operands.insert(operands.end(), {columns, columns_seed});
    copies = dispatch_many(kQuantize, primitive::Quantize{}, operands,
                           std::array{rows, TensorSpec{columns.shape(), dtype, &of_columns}});
  } else {
    copies = {dispatch(kQuantize, primitive::Quantize{}, operands, rows),
              encode(columns, of_columns, dtype,
                     {.multiplier = inputs.multiplier,
                      .seed = columns_seed,
                      .peak = has_same_values ? peak : Tensor()})};
  }
  Parts parts = parts_of(copies[0]);
  parts.columnwise = copies[1];
  return assemble("quantize", encoding, x.shape(), dtype, parts);
}

Tensor quantize_by(const Tensor& x, Format format, const Tensor& multiplier, bool columnwise) {
  const Encoding encoding(format.spec());
  return quantize_with(x, encoding, [&] {
    return encode(x, encoding, x.dtype(), {.multiplier = multiplier, .columnwise = columnwise});
  });
}

Tensor quantize(const Tensor& x, Format format, const QuantizeOptions& options) {
  const Encoding encoding = chosen_encoding(format.spec(), options);
  if (asks_for_fit(options)) {
    return quantize_with(x, encoding, [&] { return encode_fitted(x, encoding, options); });
  }
  EncodeInputs inputs{.columnwise = options.columnwise};
  if (options.seed) inputs.seed = tensor({static_cast<Index>(*options.seed)}).to(x.device());
  if (options.multiplier) inputs.multiplier = tensor({*options.multiplier}).to(x.device());
  return quantize_with(x, encoding, [&] { return encode(x, encoding, x.dtype(), inputs); });
}

Tensor dequantize(const Tensor& x, std::optional<DType> dtype) {
  const DType target = dtype.value_or(x.dtype());
  if (array_of(x).is_plain()) return x.cast(target);
  require_floating("dequantize", "dtype", target);
  return dispatch(kDequantize, primitive::Dequantize{}, {x}, {x.shape(), target});
}

Tensor Tensor::dequantize(std::optional<DType> dtype) const {
  return nybble::dequantize(*this, dtype);
}

Tensor pack(const Tensor& w) {
  if (w.ndim() != 2 && w.ndim() != 3) {
    throw ShapeError(
        message("pack: got shape ", w.shape(), "; expected a matrix, or a stack [E, N, K]"));
  }
  if (w.is_packed()) return w;
  if (!w.format() && widened(w.dtype()) != DType::kFloat32) {
    throw DTypeError(message("pack: got ", w.dtype(),
                             "; expected float32, float16, bfloat16 or a quantized tensor"));
  }
  return dispatch_composite(kPack, primitive::Pack{}, {w}, [&] {
    // The scales are copied too, so that nothing done to `w` reaches the result.
    const Tensor source = w.format() ? assemble("pack", encoding_of("pack", w), w.shape(),
                                                w.dtype(), with_own_scales(parts_of(w)))
                                     : contiguous(w);
    return dispatch(
        kPack, primitive::Pack{}, {source},
        {.shape = w.shape(), .dtype = w.dtype(), .packed = true, .like = &array_of(source)});
  });
}

std::optional<std::string> why_unavailable(Format format, Device device) {
  return device.backend().why_unavailable(format.spec());
}

Tensor hadamard_transform(const Tensor& x) {
  require_floating("hadamard_transform", "x", x.dtype());
  if (x.ndim() == 0)
    throw ShapeError("hadamard_transform: got a scalar; expected at least one axis");
  constexpr unsigned kNegatedRows = 0xD7E8;
  std::vector<float> signs;
  for (unsigned i = 0; i < kHadamardSize; ++i) {
    for (unsigned j = 0; j < kHadamardSize; ++j) {
      signs.push_back((std::popcount(i & j) + (kNegatedRows >> i)) % 2 == 0 ? 1 : -1);
    }
  }
  std::vector<Padding> paddings(x.ndim());
  paddings.back().high = round_up(x.shape(-1), kHadamardSize) - x.shape(-1);
  // With the quarter taken first every product is exact, so fusing it with its sum changes nothing.
  const Tensor padded = pad(x.dequantize(DType::kFloat32) * 0.25, paddings);
  const Tensor mixed = matmul(reshape(padded, {padded.size() / kHadamardSize, kHadamardSize}),
                              tensor(signs, Shape{kHadamardSize, kHadamardSize}).to(x.device()));
  return reshape(mixed, padded.shape()).cast(DType::kBFloat16);
}

Tensor encode_elements(const Tensor& x, Element element, bool saturate) {
  require_floating("encode_elements", "x", x.dtype());
  return dispatch(kEncodeElements, primitive::EncodeElements{element, saturate},
                  {dense(x, DType::kFloat32)}, {x.shape(), DType::kUInt8});
}

Tensor decode_elements(const Tensor& codes, Element element, DType dtype) {
  if (codes.dtype() != DType::kUInt8) {
    throw DTypeError(message("decode_elements: codes are ", codes.dtype(), "; expected uint8"));
  }
  require_floating("decode_elements", "dtype", dtype);
  return dispatch(kDecodeElements, primitive::DecodeElements{element}, {dense(codes)},
                  {codes.shape(), DType::kFloat32})
      .cast(dtype);
}

}  // namespace nybble
