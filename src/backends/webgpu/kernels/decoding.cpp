#include "backends/webgpu/kernels/decoding.h"

#include "backends/webgpu/dispatch.h"
#include "backends/webgpu/kernels/gguf_types.h"
#include "backends/webgpu/kernels/packing.h"
#include "formats/palette.h"
#include "formats/scales.h"

namespace nybble::webgpu {
namespace {

// As shaders/formats/elements.wgsl names them.
std::string_view scale_type(const Encoding& encoding) {
  if (encoding.family() == Family::kMx) return "e8m0";
  return encoding.family() == Family::kNvfp4 ? "e4m3" : "float32";
}

void bind_codes(Dispatch& dispatch, const std::string& name, const Array& x, bool is_aligned) {
  is_aligned ? dispatch.aligned_input(name, &x) : dispatch.input(name, &x);
}

void decode_floats(Dispatch& dispatch, const std::string& name, const Array& x) {
  const Index item = itemsize(x.dtype);
  Shape rows = x.shape.empty() ? Shape{1} : x.shape;
  const Strides strides = x.shape.empty() ? Strides{1} : plain_if_floats(x).strides;
  rows.back() = 1;
  bool is_aligned = strides.back() == 1 && x.offset % 16 == 0;
  for (Index axis = 0; axis < rows.size(); ++axis)
    is_aligned = is_aligned && (rows[axis] == 1 || strides[axis] * item % 16 == 0);

  bind_codes(dispatch, name, x, is_aligned);
  dispatch
      .include(is_aligned ? "decoding/floats.wgsl" : "decoding/strided.wgsl",
               {{"OPERAND", name}, {"DTYPE", nybble::name(x.dtype)}})
      .layout(name + "_row_start", rows, strides)
      .signed_param(name + "_step", strides.back());
}

void decode_palettes(Dispatch& dispatch, const std::string& name, const Array& x) {
  const PaletteLayout palette = x.encoding()->palette(x.dtype);
  const Index columns = row_length(x.shape);
  dispatch.include("decoding/palette.wgsl", {{"OPERAND", name}, {"DTYPE", nybble::name(x.dtype)}})
      .input(name, &x)
      .layout(name + "_row_start", {row_count(x.shape)}, {columns})
      .param(name + "_count", x.size())  // Refuses what positions would overflow.
      .param(name + "_index_bits", palette.bits)
      .param(name + "_block", palette.block)
      .param(name + "_block_bytes", palette.bytes(palette.block));
}

void decode_gguf(Dispatch& dispatch, const std::string& name, const Array& x) {
  const FormatSpec& format = *x.encoding()->format;
  const Records blocks(x, x.packed);
  bind_codes(dispatch, name, x, blocks.body.pitch % 16 == 0);
  dispatch.include("decoding/gguf.wgsl", {{"OPERAND", name}, {"FORMAT", format.name}})
      .constant(name + "_block", format.block.columns)
      .flag(name + "_has_offsets", gguf_type(format).has_offsets)
      .param(name + "_body_start", blocks.body.start)
      .param(name + "_body_pitch", blocks.body.pitch)
      .param(name + "_rest_start", blocks.rest.start)
      .param(name + "_rest_pitch", blocks.rest.pitch);
}

void decode_elements(Dispatch& dispatch, const std::string& name, const Array& x) {
  const Quantized& parts = *x.quantized;
  const Encoding& encoding = parts.encoding;
  const Index pitch = Records(x, x.packed).body.pitch;
  const Index width = encoding.block.columns;
  bind_codes(dispatch, name, x, pitch % 16 == 0);
  dispatch
      .include("decoding/elements.wgsl", {{"OPERAND", name},
                                          {"ELEMENT", nybble::name(encoding.element)},
                                          {"SCALE", scale_type(encoding)}})
      .include(width % 16 == 0 ? "decoding/wide_blocks.wgsl" : "decoding/narrow_blocks.wgsl",
               {{"OPERAND", name}})
      .input(name + "_scales", address_of(parts.scales))
      .input(name + "_zero_points", address_of(parts.zero_points))
      .input(name + "_tensor_scale", address_of(parts.tensor_scale))
      .flag(name + "_has_one_scale", width % kChunk == 0)
      .flag(name + "_divides", encoding.tensor_scale == TensorScale::kDivides)
      .float_param(name + "_unit", encoding.tensor_scale == TensorScale::kAmax ? kAmaxToScale : 1)
      .param(name + "_zero", 0)
      .param(name + "_pitch", pitch);
  scale_indices(dispatch, name, x);
}

}  // namespace

void scale_indices(Dispatch& dispatch, const std::string& name, const Array& x) {
  const Encoding& encoding = *x.encoding();
  const auto or_all = [](Index size) { return size != 0 ? size : Index{UINT32_MAX}; };
  const Index height = encoding.family() == Family::kNvfp4 ? 1 : encoding.block.rows;
  dispatch.include("formats/scale_index.wgsl", {{"OPERAND", name}})
      .param(name + "_block_rows", or_all(height))
      .param(name + "_block_columns", or_all(encoding.block.columns))
      .param(name + "_scale_columns", encoding.scale_columns(row_length(x.shape)));
}

void decoded_input(Dispatch& dispatch, std::string_view name, const Array& x,
                   bool keeps_subnormals) {
  const std::string operand(name);
  dispatch.param(operand + "_columns", row_length(x.shape));
  if (!x.quantized) {
    decode_floats(dispatch, operand, x);
  } else if (x.encoding()->has_elements()) {
    decode_elements(dispatch.flag(operand + "_keeps_subnormals", keeps_subnormals), operand, x);
  } else if (x.encoding()->family() == Family::kGguf) {
    decode_gguf(dispatch, operand, x);
  } else {
    decode_palettes(dispatch, operand, x);
  }
}

bool has_integer_chunks(const Array& x) {
  if (!x.quantized) return false;
  const Encoding& encoding = *x.encoding();
  if (encoding.family() == Family::kGguf) {
    const GgufType& type = gguf_type(*encoding.format);
    return !type.has_offsets && type.values_per_scale == kChunk;
  }
  return (encoding.family() == Family::kInteger || encoding.element == Element::kE2M1) &&
         !encoding.has_zero_points && encoding.block.columns % kChunk == 0;
}

}  // namespace nybble::webgpu
