// Making quantized and packed tensors, and taking them apart.

#include <nanobind/stl/pair.h>

#include "binder.h"
#include "quantize_keywords.h"

namespace nybble::python {
namespace {

using Part = Py<Maybe<Tensor>>;

Tensor assemble(const Py<Format>& name, const Py<Shape>& sizes, const Py<Bytes>& bytes,
                const Py<Maybe<Bytes>>& scales, const Py<DType>& dtype, const Part& tensor_scale,
                const Py<Maybe<BlockShape>>& block, const Part& tensor_divisor, const Part& amax,
                const Py<Maybe<Element>>& element, const Part& zero_points) {
  constexpr const char* kOp = "from_codes";
  const nb::handle parts[] = {bytes.object,        scales.object,         zero_points.object,
                              tensor_scale.object, tensor_divisor.object, amax.object};
  Call call(kOp, parts);
  const Format format = call(name);
  const Shape shape = call(sizes);
  const auto part = [&](const char* converter, nb::handle given, const auto&... extra) {
    const nb::object made = from_package("_parts", converter)(kOp, given, extra...);
    return tensor_in(given) != nullptr ? call.parse<Tensor>(made) : call.beside_arguments(made);
  };
  const auto floats = [&](const Part& given) {
    return given.object.is_none() ? Maybe<Tensor>() : part("to_floats", given.object);
  };
  const Tensor codes = part("to_codes", bytes.object);
  FromCodesOptions options{.dtype = call(dtype),
                           .tensor_scale = floats(tensor_scale),
                           .tensor_divisor = floats(tensor_divisor),
                           .amax = floats(amax),
                           .block = call(block),
                           .element = call(element),
                           .zero_points = floats(zero_points)};
  if (!scales.object.is_none()) options.scales = part("to_scales", scales.object, format.name());
  return call.run([&] { return from_codes(format, shape, codes, options); });
}

void write_codes(const Py<TensorOnly>& destination, const Py<Tensor>& values, const Part& skip,
                 const Part& multiplier) {
  Call call("requantize");
  const TensorOnly target = call(destination);
  const Tensor x = call(values);
  const RequantizeOptions options{call(skip), call(multiplier)};
  call.run([&] { requantize(target, x, options); });
}

void replace_data(const Py<TensorOnly>& destination, const Py<Tensor>& values) {
  Call call("set_data");
  const TensorOnly target = call(destination);
  const Tensor value = call(values);
  Call::wait_for_readers(target);  // Even its shape may change, so the GIL is kept.
  set_data(target, value);
}

void bind_parts(Binder& bind) {
  const auto property = [&bind](const char* name, auto get, const char* doc) {
    bind.tensor.def_prop_ro(name, adapt(name, +get), doc);
  };
  property(
      "codes", [](const Tensor& x) { return x.codes(); },
      "A quantized tensor's codes as uint8, in the layout of the format's origin.");
  property(
      "scales", [](const Tensor& x) { return x.scales(); },
      "A quantized tensor's scales, or None where they are among the codes.");
  property(
      "tensor_scale", [](const Tensor& x) { return x.tensor_scale(); },
      "One value that multiplies every scale, or None. It is rounded if the tensor stores an "
      "`amax` or a `tensor_divisor`.");
  property(
      "tensor_divisor", [](const Tensor& x) { return x.tensor_divisor(); },
      "One value that divides every scale, if the tensor stores one.");
  property(
      "amax", [](const Tensor& x) { return x.amax(); },
      "The largest magnitude, if the tensor stores its tensor scale so, as NVFP4 does.");
  property(
      "zero_points", [](const Tensor& x) { return x.zero_points(); },
      "What is subtracted from integer codes before each scale applies, or None.");
  property(
      "columnwise", [](const Tensor& x) { return x.columnwise(); },
      "The transpose, quantized from the original values, if `quantize` was asked for it.");
  property(
      "block", [](const Tensor& x) { return std::pair(x.block().rows, x.block().columns); },
      "The rows and columns that share a scale or a palette; 0 stands for all.");
  property(
      "element",
      [](const Tensor& x) {
        return x.element() ? Maybe<std::string_view>(name(*x.element())) : std::nullopt;
      },
      "The type of the codes, such as 'e4m3'. None for GGUF types and palettes.");
}

}  // namespace

void bind_quantization(Binder& bind) {
  const char* doc =
      "Rounds `x` to `format` along its last axis. The result is a tensor like any other.\n\n"
      "An option that is not among `format_info(format).options` is a FormatError. One left at "
      "None is as the format's origin has it.\n\n"
      "pow2, eps: FP8 rounds each scale up to a power of two, and takes amax to be at least "
      "`eps`.\n"
      "multiplier: per-tensor FP8 multiplies by this, whatever the data.\n"
      "element: 'e4m3' or 'e5m2', for blockwise FP8.\n"
      "rule: 'floor' or 'up', for the scales of MX.\n"
      "hadamard: NVFP4 keeps a columnwise copy, with `hadamard_transform` applied to it.\n"
      "stochastic, seed: NVFP4 rounds at random, without bias.\n"
      "refine: fits each scale of an integer format by least squares.\n"
      "block: a number of values or (rows, columns), for palettes, blockwise FP8 and integers.\n"
      "importance: how much each value's error counts in a search. It broadcasts to `x`.\n"
      "columnwise: also keeps the quantized transpose.\n"
      "search: tries several scales for each block, and keeps the one with the least error.\n"
      "input_moments: `inputs.T @ inputs`, for the inputs that `x` will multiply. Each rounding "
      "then makes up for those before it (GPTQ).";
  with_quantize_keywords([&](const auto&... keywords) {
    bind.both("quantize", SpreadQuantizeOptions<quantize, Tensor, Format>::call, doc, "format"_a,
              keywords...);
  });
  bind.both("dequantize", dequantize,
            "The exact values of the codes, in `dtype` or else the tensor's own.", unset("dtype"));
  bind.function(
      "pack", pack,
      "The matrix `w`, or a stack of experts, laid out for fast products. No result changes.",
      "w"_a);
  bind.module
      .def("from_codes", assemble,
           "Makes a quantized tensor from the parts that the properties of these names give.\n\n"
           "A contiguous tensor is shared; arrays, lists and bytes are copied. Arrays of the "
           "narrow floats of ml_dtypes stand for their codes. "
           "Pass at most one of `tensor_scale`, `tensor_divisor` and `amax`.",
           "format"_a, "shape"_a, "codes"_a, unset("scales"), "dtype"_a = "float32",
           unset("tensor_scale"), unset("block"), nb::kw_only(), unset("tensor_divisor"),
           unset("amax"), unset("element"), unset("zero_points"))
      .def("requantize", write_codes,
           "Quantizes `x` into the storage of `target`, with the options that `target` was made "
           "with.\n\n"
           "Nothing changes if `skip` is 1. Per-tensor FP8 takes a `multiplier` in place of "
           "scaling from the data.",
           "target"_a, "x"_a, nb::kw_only(), unset("skip"), unset("multiplier"))
      .def("set_data", replace_data,
           "Gives `target` the shape, dtype, device and values of `value`.\n\n"
           "They share storage, except that a quantized target quantizes a plain value in its own "
           "format. Earlier views keep the old values.",
           "target"_a, "value"_a);
  bind_parts(bind);
}

}  // namespace nybble::python
