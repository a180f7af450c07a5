// The kernels that turn codes into values.

#include "backends/cuda/kernels/decode.h"
#include "backends/cuda/kernels/decoders.cuh"
#include "backends/cuda/kernels/run.h"

namespace nybble::cuda {
namespace {

__device__ Index source_row(const Window& window, Index row) {
  return window.ids != nullptr ? window.ids[row] : window.first_row + row;
}

// Runs pass through shared memory, so that neighbouring lanes write neighbouring values.
template <class Decoder>
struct Decode {
  static constexpr int kThreads = 128;
  static constexpr int kBlocksTogether = 4;
  struct Shared {
    float values[kThreads][kRun + 1];
    Index starts[kThreads];
    int counts[kThreads];
  };

  __device__ void operator()(Shared& shared) const {
    const int thread = thread_index();
    const Index row = (block_index() * kThreads + thread) / runs;
    const Index run = block_index() * kThreads + thread - row * runs;
    shared.counts[thread] = row < rows ? static_cast<int>(at_most(columns - run * kRun, kRun)) : 0;
    if (row < rows) {
      shared.starts[thread] = row * columns + run * kRun;
      const Run values =
          decoder.values(decoder.row(source_row(window, row)), window.first_column / kRun + run);
#pragma unroll
      for (int i = 0; i < kRun; ++i) shared.values[thread][i] = values[i];
    }
    sync_block();
    const int i = thread % kRun;
#pragma unroll 1
    for (int from = thread / kRun; from < kThreads; from += kThreads / kRun) {
      if (i < shared.counts[from]) y.set(shared.starts[from] + i, shared.values[from][i]);
    }
  }

  Decoder decoder;
  Window window;
  Pointer y;
  Index rows;
  Index columns;
  Index runs;
};

template <class Decoder>
void decode_with(const Decoder& decoder, const Window& window, const Array& y) {
  const Index runs = ceil_div(y.shape[1], kRun);
  launch(ceil_div(y.shape[0] * runs, Decode<Decoder>::kThreads),
         Decode<Decoder>{decoder, window, Pointer(y), y.shape[0], y.shape[1], runs});
}

// This also keeps a palette's float64 entries whole.
template <class Values>
void decode_with(const OneByOneDecoder<Values>& decoder, const Window& window,
                 const Array& result) {
  const Pointer y(result);
  const Index columns = result.shape[1];
  launch_each(result.size(), [=] __device__(Index i) {
    y.set(i, decoder.value_at(source_row(window, i / columns), window.first_column + i % columns));
  });
}

}  // namespace

void decode(const Array& x, const Window& window, const Array& y) {
  visit_decoder(x, [&](const auto& decoder) { decode_with(decoder, window, y); });
}

void run(const primitive::Dequantize& /*params*/, Arrays in, Arrays out) {
  decode(*in[0], {}, as_matrix(*out[0]));
}

void run(const primitive::DecodeElements& params, Arrays in, Arrays out) {
  const int bits = traits_of(params.element).bits;
  const Fault fault(*in[0], /*can_fail=*/bits < 8);
  auto* flag = device_data<std::int32_t>(fault.flag());
  const auto* codes = device_data<std::uint8_t>(*in[0]);
  auto* y = device_data<float>(*out[0]);
  launch_each(in[0]->size(), [=] __device__(Index i) {
    const int code = codes[i];
    if (code >> bits != 0) *flag = 1;
    y[i] = visit_element(params.element,
                         [&]<Element kElement>() { return decode_element<kElement>(code); });
  });
  fault.raise(params, in, out);
}

}  // namespace nybble::cuda
