// The kernels that turn codes into values.

#include <array>

#include "backends/webgpu/arrays.h"
#include "backends/webgpu/dispatch.h"
#include "backends/webgpu/kernels/decoding.h"
#include "backends/webgpu/kernels/formats.h"
#include "backends/webgpu/kernels/indexing.h"
#include "backends/webgpu/kernels/movement.h"
#include "core/message.h"
#include "formats/elements.h"
#include "nybble/error.h"

namespace nybble::webgpu {
namespace {

void decode_rows(const Array& x, const Array* ids, const Array& y) {
  constexpr Index kLanes = 64;  // Their chunks take under 10 KiB of workgroup memory.
  const Index chunks = ceil_div(row_length(y.shape), kChunk);
  const Index count = row_count(y.shape) * chunks;
  // Ids are bound even where there are none, so that one shader for each format does both.
  const Array rows = ids != nullptr ? *ids : scratch(y, {1}, DType::kInt64);
  Dispatch dispatch("formats/dequantize.wgsl");
  decoded_input(dispatch, "x", x, /*keeps_subnormals=*/true);
  dispatch.input("ids", &rows)
      .output("y", &y)
      .param("gathers", Index{ids != nullptr})
      .param("chunks", chunks)
      .param("count", count);
  dispatch.run(ceil_div(count, kLanes), kLanes);
}

}  // namespace

void run(const primitive::Dequantize& /*params*/, Arrays in, Arrays out) {
  decode_rows(*in[0], nullptr, *out[0]);
}

void run(const primitive::GatherRows& /*params*/, Arrays in, Arrays out) {
  const Index rows = in[0]->shape[0];
  if (const std::optional<Index> id = first_outside(*in[1], 0, rows)) {
    throw IndexError(message("embedding: id ", *id, " is outside a table of ", rows, " rows"));
  }
  const Array& table = *in[0];
  const Array& y = *out[0];
  if (is_floating(table.dtype) && is_floating(y.dtype)) {
    decode_rows(table, in[1], y);
    return;
  }

  // Integers would not survive the way through float32.
  const Array taken = scratch(y, y.shape, table.is_plain() ? table.dtype : DType::kFloat32);
  if (table.is_plain()) {
    run(primitive::Gather{0, 1}, in, std::array{&taken});
  } else {
    decode_rows(table, in[1], taken);
  }
  copy(taken, y);
}

void run(const primitive::DecodeElements& params, Arrays in, Arrays out) {
  Dispatch dispatch("formats/decode_elements.wgsl", {{"ELEMENT", name(params.element)}});
  const Fault fault(*in[0], /*can_fail=*/traits_of(params.element).bits < 8);
  dispatch.input("x", in[0]).atomic_output("fault", fault.flag());
  run_elementwise(dispatch, *out[0]);
  fault.raise(params, in, out);
}

}  // namespace nybble::webgpu
