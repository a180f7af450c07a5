// The registry of formats, their elements, and other libraries' layouts of them.

#include <nanobind/stl/pair.h>

#include "binder.h"

namespace nybble::python {

struct FormatInfo;
NYBBLE_TYPE_NAME(FormatInfo, "nybble._records.FormatInfo");

namespace {

Py<FormatInfo> describe(const Py<Format>& name) {
  const Format format = Call("format_info")(name);
  return {from_package("_records", "FormatInfo")(
      format.name(), format.description(), format.block_size(), format.bits_per_value(),
      std::pair(format.block().rows, format.block().columns), format.row_multiple(),
      nb::tuple(nb::cast(format.options())))};
}

void bind_registry(Binder& bind) {
  bind.function(
      "formats",
      [] {
        std::vector<std::string_view> names;
        for (const Format format : formats()) names.push_back(format.name());
        return names;
      },
      "The names of the quantized formats.");
  bind.module.def("format_info", describe, "What a format is, what it takes and what it costs.",
                  "format"_a);
  bind.module.def("_format_nbytes",
                  adapt(
                      "nbytes", +[](Format format, const Shape& shape, DType dtype) {
                        return format.nbytes(shape, dtype);
                      }));
  bind.function("why_unavailable", why_unavailable,
                "Why `device` cannot hold tensors in `format`, or None if it can.", "format"_a,
                "device"_a = "cpu");
}

void bind_elements(Binder& bind) {
  bind.function("encode_elements", encode_elements,
                "The nearest `element`, such as 'e4m3', to each value, as one uint8 code each and "
                "without a scale.\n\n"
                "Ties go to the even code; E8M0 rounds up. A value past the largest gives the "
                "largest if `saturate`, and otherwise NaN in E4M3, infinity in E5M2 and a "
                "FormatError where there is neither.",
                "x"_a, "element"_a, "saturate"_a = true);
  bind.function(
      "decode_elements",
      [](const Bytes& codes, Element element, DType dtype) {
        return decode_elements(codes, element, dtype);
      },
      "The value of each uint8 code.", "codes"_a, "element"_a, "dtype"_a = "float32");
  bind.function("hadamard_transform", hadamard_transform,
                "NVFP4's random Hadamard transform of each 16 values along the last axis, which is "
                "first padded with zeros to a multiple of 16. The result is bfloat16.",
                "x"_a);
}

void bind_layouts(Binder& bind) {
  bind.function(
      "swizzle_scales", [](const Bytes& scales) { return swizzle_scales(scales); },
      "A matrix of scale bytes as the vector that NVIDIA's MX and NVFP4 products read.",
      "scales"_a);
  bind.function(
      "unswizzle_scales",
      [](const Bytes& swizzled, Index rows, Index columns) {
        return unswizzle_scales(swizzled, rows, columns);
      },
      "The [rows, columns] matrix that `swizzle_scales` was given.", "swizzled"_a, "rows"_a,
      "columns"_a);
  bind.function(
      "gemm_scales", gemm_scales,
      "The scales of an MX, NVFP4 or blockwise FP8 tensor as NVIDIA's products read them.", "q"_a);
  bind.function("to_ccv_blob", to_ccv_blob,
                "ccv's bytes for an int8 tensor whose dtype holds its scales exactly, as `refine` "
                "makes them.",
                "q"_a);
  bind.function(
      "from_ccv_blob",
      [](const Bytes& blob, const Shape& shape, DType dtype) {
        return from_ccv_blob(blob, shape, dtype);
      },
      "The int8 tensor in ccv's bytes.", "blob"_a, "shape"_a, "dtype"_a = "float32");
}

}  // namespace

void bind_formats(Binder& bind) {
  bind_registry(bind);
  bind_elements(bind);
  bind_layouts(bind);
}

}  // namespace nybble::python
