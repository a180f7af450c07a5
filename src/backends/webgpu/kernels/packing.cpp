#include "backends/webgpu/kernels/packing.h"

#include "backends/webgpu/kernels/gguf_types.h"
#include "backends/webgpu/kernels/movement.h"
#include "formats/gguf/codec.h"

namespace nybble::webgpu {
namespace {

constexpr Index kQuadBytes = 16;

bool is_of(Family family, const Array& x) {
  return x.quantized && x.encoding()->family() == family;
}

void repack(const Array& x, const Array& y) {
  const Records from(x, x.packed);
  const Records to(y, y.packed);
  for (const auto field : {&Records::body, &Records::rest}) {
    const Plane& source = from.*field;
    const Plane& target = to.*field;
    if (source.width == 0) continue;
    // Whole words where everything falls on them.
    const Index sizes = (x.offset + source.start) | (y.offset + target.start) | source.pitch |
                        target.pitch | source.width;
    const DType unit = sizes % 4 == 0 ? DType::kInt32 : DType::kUInt8;
    const auto view = [&](const Array& array, const Plane& plane) {
      return Array{array.buffer,
                   array.offset + plane.start,
                   {from.count, plane.width / itemsize(unit)},
                   {plane.pitch / itemsize(unit), 1},
                   unit};
    };
    copy(view(x, source), view(y, target));
  }
}

}  // namespace

Records::Records(const Array& x, bool packed) {
  if (is_of(Family::kGguf, x)) {
    const FormatSpec& format = *x.encoding()->format;
    const Index bytes = format.codec->bytes;
    count = x.size() / format.codec->values;
    rest = {0, bytes, bytes % kQuadBytes};
    body = {0, bytes, bytes - rest.width};
    if (gguf_type(format).starts_with_rest) {
      body.start = rest.width;
    } else {
      rest.start = body.width;
    }
  } else if (is_of(Family::kPalette, x)) {
    body = {0, x.bytes(), x.bytes()};
  } else {
    count = row_count(x.shape);
    body = {0, x.row_bytes(), x.row_bytes()};
  }
  if (!packed) return;
  body = {0, round_up(body.width, kQuadBytes), body.width};
  rest = {count * body.pitch, rest.width, rest.width};
}

Array plain_if_floats(Array x) {
  if (!x.packed || x.quantized) return x;
  Shape padded = x.shape;
  padded.back() = Records(x, /*packed=*/true).body.pitch / itemsize(x.dtype);
  x.strides = row_major_strides(padded);
  x.packed = false;
  return x;
}

Index packed_bytes(const Array& matrix) {
  const Records records(matrix, /*packed=*/true);
  return records.count * (records.body.pitch + records.rest.pitch);
}

void run(const primitive::Pack& /*params*/, Arrays in, Arrays out) { repack(*in[0], *out[0]); }

void run(const primitive::Unpack& /*params*/, Arrays in, Arrays out) { repack(*in[0], *out[0]); }

}  // namespace nybble::webgpu
