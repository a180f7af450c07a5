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
  return round_up(row_count(matrix.shape), kPanelRows) * matrix.row_bytes();
}

void run(const primitive::Pack& /*params*/, Arrays in, Arrays out) {
  const Array& x = *in[0];
  if (!has_panels(x)) {
    copy_bytes(x, *out[0]);
    return;
  }
  const StoredRows source(x.is_plain() ? as_matrix(x) : x);
  const Index rows = row_count(x.shape);
  const Index panel_words = x.row_bytes() * kPanelRows / 4;
  const Index whole_words = x.row_bytes() / 4;
  const Index tail_bytes = x.row_bytes() % 4;
  auto* words = device_data<std::uint32_t>(*out[0]);
  launch_each(packed_bytes(x) / 4, [=] __device__(Index i) {
    const Index first_row = i / panel_words * kPanelRows;
    const Index place = i % panel_words;
    std::uint32_t word = 0;
    if (place < whole_words * kPanelRows) {
      const Index row = first_row + place % kPanelRows;
      if (row < rows) word = source[row].words<1>(place / kPanelRows * 4)[0];
    } else {
      for (int byte = 0; byte < 4; ++byte) {
        const Index at = (place - whole_words * kPanelRows) * 4 + byte;
        const Index row = first_row + at / tail_bytes;
        const int value = row < rows ? source[row].byte(whole_words * 4 + at % tail_bytes) : 0;
        word |= static_cast<std::uint32_t>(value) << 8 * byte;
      }
    }
    words[i] = word;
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
