#include "backends/cuda/kernels/run.h"
#include "backends/cuda/kernels/stored_rows.cuh"
#include "backends/device_arrays.h"

namespace nybble::cuda {
namespace {

void copy_bytes(const Array& from, const Array& to) {
  if (to.bytes() > 0)
    driver::copy(current_stream(), device_data(to), device_data(from), to.bytes());
}

}  // namespace

Index packed_bytes(const Array& matrix) {
  if (!has_panels(matrix)) return matrix.bytes();
  return round_up(row_count(matrix.shape), kPanelRows) * round_up(matrix.row_bytes(), 4);
}

void run(const primitive::Pack& /*params*/, Arrays in, Arrays out) {
  const Array& x = *in[0];
  if (!has_panels(x)) {
    copy_bytes(x, *out[0]);
    return;
  }
  const StoredRows source(x.is_plain() ? as_matrix(x) : x);
  const Index rows = row_count(x.shape);
  const Index row_words = ceil_div(x.row_bytes(), 4);
  auto* words = device_data<std::uint32_t>(*out[0]);
  launch_each(packed_bytes(x) / 4, [=] __device__(Index i) {
    const Index row = i / kPanelRows / row_words * kPanelRows + i % kPanelRows;
    words[i] = row < rows ? source[row].words<1>(i / kPanelRows % row_words * 4)[0] : 0;
  });
}

void run(const primitive::Unpack& /*params*/, Arrays in, Arrays out) {
  const Array& x = *in[0];
  if (!has_panels(x)) {
    copy_bytes(x, *out[0]);
    return;
  }
  const StoredRows source(x);
  const Index row_bytes = x.row_bytes();
  auto* bytes = device_data<std::uint8_t>(*out[0]);
  launch_each(x.bytes(), [=] __device__(Index i) {
    bytes[i] = static_cast<std::uint8_t>(source[i / row_bytes].byte(i % row_bytes));
  });
}

}  // namespace nybble::cuda
