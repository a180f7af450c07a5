// Quantized and packed tensors.

#include "binder.h"

namespace nybble::python {

struct FormatInfo;
NYBBLE_TYPE_NAME(FormatInfo, "nybble._records.FormatInfo");

void bind_quantization(Binder& bind) {
  bind.both(
      "quantize",
      [](const Tensor& x, Format format, bool refine) {
        return quantize(x, format, {.refine = refine});
      },
      "Rounds `x` to `format` along its last axis. The result is a tensor like any "
      "other.\n\n`refine` fits each scale of an integer format by least squares.",
      "format"_a, nb::kw_only(), "refine"_a = false);
  bind.both("dequantize", dequantize,
            "The exact values of the codes, in `dtype` or else the tensor's own.",
            "dtype"_a = nb::none());
  bind.function(
      "from_codes",
      [](Format format, const Shape& shape, const Tensor& codes, const Maybe<Tensor>& scales,
         DType dtype) { return from_codes(format, shape, codes, {scales, dtype}); },
      "Makes a quantized tensor from what `codes` and `scales` give.", "format"_a, "shape"_a,
      "codes"_a, "scales"_a = nb::none(), "dtype"_a = "float32");
  bind.function(
      "pack", pack,
      "The matrix `w` laid out for fast products. Every operation gives the same bits for it.",
      "w"_a);
  bind.tensor
      .def_prop_ro("codes",
                   adapt(
                       "codes", +[](const Tensor& x) { return x.codes(); }),
                   "A quantized tensor's codes as uint8, in the layout of the format's origin.")
      .def_prop_ro("scales",
                   adapt(
                       "scales", +[](const Tensor& x) { return x.scales(); }),
                   "A quantized tensor's scales, or None where they are among the codes.");

  bind.function(
      "formats",
      [] {
        std::vector<std::string_view> names;
        for (const Format format : formats()) names.push_back(format.name());
        return names;
      },
      "The names of the quantized formats.");
  bind.module.def(
      "format_info",
      [](const Py<Format>& name) {
        const Format format = Call("format_info")(name);
        return Py<FormatInfo>{from_package("_records", "FormatInfo")(
            format.name(), format.description(), format.block_size(), format.bits_per_value())};
      },
      "What a format is, and what it costs.", "format"_a);
}

}  // namespace nybble::python
