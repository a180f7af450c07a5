#include "backends/cpu/row_reader.h"

#include <algorithm>

#include "backends/cpu/panels.h"
#include "backends/cpu/strided.h"
#include "formats/elements.h"
#include "formats/gguf/codec.h"
#include "formats/palette.h"
#include "formats/scales.h"

namespace nybble::cpu {
namespace {

// Encoded rows are decoded this many values at a time, which every GGUF block divides.
constexpr Index kPiece = 1024;

}  // namespace

RowReader::RowReader(const Array& array)
    : array_(&array),
      encoding_(array.encoding()),
      kernels_(&kernels().elements),
      columns_(row_length(array.shape)),
      decoded_dtype_(array.dtype),
      is_in_panels_(array.packed && weight_kernels(array) != nullptr) {
  if (encoding_ == nullptr || encoding_->family() == Family::kPalette) return;
  row_bytes_ = array.row_bytes();
  unit_ = is_in_panels_ ? packing_of(array)->values : std::max(encoding_->code_group(), kBlock);
  decoded_dtype_ = DType::kFloat32;
  if (encoding_->has_elements()) loops_ = kernels_->loops_for(encoding_->element);
}

const std::byte* RowReader::plain_address(const Stretch& stretch) const {
  const Array& array = *array_;
  if (array.shape.empty()) return array.data();
  const Index offset =
      offset_of(array, array.ndim() - 1, stretch.row) + stretch.first * array.strides.back();
  return array.data() + offset * itemsize(array.dtype);
}

const float* RowReader::floats(const Stretch& stretch, float* scratch) const {
  const Array& array = *array_;
  if (array.is_plain() && array.dtype == DType::kFloat32 && array.ndim() > 0 &&
      array.strides.back() == 1) {
    return reinterpret_cast<const float*>(plain_address(stretch));
  }
  read(stretch, scratch, DType::kFloat32);
  return scratch;
}

void RowReader::read(const Stretch& stretch, void* out, DType dtype) const {
  if (stretch.count == 0) return;
  if (array_->is_plain()) {
    const Index stride = array_->shape.empty() ? 1 : array_->strides.back();
    convert({plain_address(stretch), array_->dtype, stride}, {out, dtype}, stretch.count);
    return;
  }
  const Index unit_mask = unit_ - 1;
  const Index end = std::min((stretch.first + stretch.count + unit_mask) & ~unit_mask, columns_);
  for (Index first = stretch.first & ~unit_mask; first < end; first += kPiece) {
    read_piece({stretch.row, first, std::min(kPiece, end - first)}, stretch,
               static_cast<std::byte*>(out), dtype);
  }
}

// Decodes `piece`, and writes the part of it that is `wanted` to its place in `out`.
void RowReader::read_piece(const Stretch& piece, const Stretch& wanted, std::byte* out,
                           DType dtype) const {
  const Index first = std::max(piece.first, wanted.first);
  const Index count = std::min(piece.first + piece.count, wanted.first + wanted.count) - first;
  std::byte* place = out + (first - wanted.first) * itemsize(dtype);
  if (count == piece.count && dtype == decoded_dtype_) {
    decode(piece, place);
    return;
  }
  alignas(64) std::byte values[kPiece * sizeof(double)];
  decode(piece, values);
  convert({values + (first - piece.first) * itemsize(decoded_dtype_), decoded_dtype_},
          {place, dtype}, count);
}

void RowReader::decode(const Stretch& piece, void* out) const {
  if (encoding_ == nullptr) {
    Panels(*array_).unpack_row(piece.row, piece.first, piece.count, static_cast<std::byte*>(out));
    return;
  }
  if (encoding_->family() == Family::kPalette) {
    encoding_->palette(array_->dtype)
        .decode(array_->data(), piece.row * columns_ + piece.first, piece.count, out);
    return;
  }
  std::byte unpacked[2 * kPiece];
  const std::byte* codes = unpacked;
  if (is_in_panels_) {
    Panels(*array_).unpack_row(piece.row, piece.first / unit_, ceil_div(piece.count, unit_),
                               unpacked);
  } else {
    codes = array_->data() + piece.row * row_bytes_ + encoding_->row_bytes(piece.first);
  }
  auto* values = static_cast<float*>(out);
  if (encoding_->has_elements()) {
    decode_elements(codes, piece, values);
  } else {
    encoding_->format->codec->decode(codes, {values, static_cast<std::size_t>(piece.count)});
  }
}

void RowReader::decode_elements(const std::byte* codes, const Stretch& piece, float* out) const {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(codes);
  std::uint8_t widened[kPiece];
  if (const int bits = traits_of(encoding_->element).bits; bits < 8) {
    kernels_->unpack(bits, bytes, bits == 4 ? ceil_div(piece.count, 2) : ceil_div(piece.count, 4),
                     widened);
    bytes = widened;
  }
  loops_.decode(bytes, piece.count, out);

  const Quantized& parts = *array_->quantized;
  const Index block = encoding_->block.columns != 0 ? encoding_->block.columns : columns_;
  const Index skipped = piece.first % block;
  const Index first_scale =
      encoding_->scale_row(piece.row) * encoding_->scale_columns(columns_) + piece.first / block;
  if (parts.zero_points) {
    const float* zero_points = parts.zero_points->data<float>() + first_scale;
    kernels_->subtract(out, piece.count, {zero_points, block, skipped}, out);
  }
  float scales[kPiece];
  decode_scales(*encoding_, parts.scales->data() + first_scale * itemsize(parts.scales->dtype),
                parts.tensor_scale ? *parts.tensor_scale->data<float>() : 1,
                {scales, static_cast<std::size_t>(ceil_div(skipped + piece.count, block))});
  kernels_->multiply(out, piece.count, {scales, block, skipped}, out);
}

}  // namespace nybble::cpu
