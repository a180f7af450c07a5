// The kernels that turn codes into values.

#include <algorithm>

#include "backends/cpu/patches.h"
#include "backends/cpu/row_reader.h"
#include "backends/cpu/run.h"
#include "core/message.h"
#include "formats/elements.h"
#include "nybble/error.h"

namespace nybble::cpu {
namespace {

// Fills each row of `out` from the row of `source` that `row_of` names.
void copy_rows(const Array& source, const Array& out, FunctionRef<Index(Index)> row_of) {
  const RowReader reader(source);
  const Index row_bytes = out.row_bytes();
  Patches(out.shape).for_each([&](const Patch& patch) {
    std::byte* place = out.data() + patch.row * row_bytes + patch.column * itemsize(out.dtype);
    reader.read({row_of(patch.row), patch.column, patch.columns}, place, out.dtype);
  });
}

}  // namespace

void run(const primitive::Dequantize& /*params*/, Arrays in, Arrays out) {
  copy_rows(*in[0], *out[0], [](Index row) { return row; });
}

void run(const primitive::GatherRows& /*params*/, Arrays in, Arrays out) {
  const Index rows = in[0]->shape[0];
  copy_rows(*in[0], *out[0], [ids = in[1]->data<const Index>(), rows](Index i) {
    if (ids[i] < 0 || ids[i] >= rows) {
      throw IndexError(message("embedding: id ", ids[i], " is outside a table of ", rows, " rows"));
    }
    return ids[i];
  });
}

void run(const primitive::DecodeElements& params, Arrays in, Arrays out) {
  const auto decode = kernels().elements.loops_for(params.element).decode;
  const int bits = traits_of(params.element).bits;
  Patches({in[0]->size()}).for_each([&](const Patch& patch) {
    const auto* codes = in[0]->data<std::uint8_t>() + patch.column;
    std::uint8_t largest = 0;
    for (Index i = 0; i < patch.columns; ++i) largest = std::max(largest, codes[i]);
    if (largest >> bits != 0) {
      throw FormatError(message("decode_elements: got code ", int{largest}, "; ", params.element,
                                " has codes below ", 1 << bits, ", one to a byte"));
    }
    decode(codes, patch.columns, out[0]->data<float>() + patch.column);
  });
}

}  // namespace nybble::cpu
