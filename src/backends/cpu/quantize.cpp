// The kernels that turn rows of codes into values and back.

#include <vector>

#include "backends/cpu/row_reader.h"
#include "backends/cpu/run.h"
#include "core/host_memory.h"
#include "core/message.h"
#include "core/parallel.h"
#include "nybble/error.h"

namespace nybble::cpu {
namespace {

// Fills each row of `out` from the row of `source` that `row_of` names.
void copy_rows(const Array& source, const Array& out, FunctionRef<Index(Index)> row_of) {
  parallel_ranges(row_count(out.shape), out.shape.back(), [&](Index begin, Index end) {
    RowReader reader(source);
    for (Index row = begin; row < end; ++row) {
      reader.read(row_of(row), out.data() + row * out.row_bytes(), out.dtype);
    }
  });
}

}  // namespace

void run(const primitive::Quantize& params, Arrays in, Arrays out) {
  const Array& x = *in[0];
  const Array& y = *out[0];
  const bool release = x.buffer->file_backed && x.is_plain() && is_row_major(x.shape, x.strides);
  parallel_ranges(row_count(x.shape), x.shape.back(), [&](Index begin, Index end) {
    RowReader reader(x);
    std::vector<float> values(static_cast<std::size_t>(x.shape.back()));
    for (Index row = begin; row < end; ++row) {
      reader.read(row, values.data(), DType::kFloat32);
      y.format->codec.encode(values, params.rule,
                             {y.data() + row * y.row_bytes(), row_scales(y, row)});
    }
    if (release)
      release_file_pages(x.data() + begin * x.row_bytes(), (end - begin) * x.row_bytes());
  });
}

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

}  // namespace nybble::cpu
