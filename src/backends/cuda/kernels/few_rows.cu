// Products that read each weight once, from its stored bytes.

#include <cmath>

#include "backends/cuda/kernels/decoders.cuh"
#include "backends/cuda/kernels/products.cuh"

namespace nybble::cuda {
namespace {

// A thread takes two runs at a time, which share bytes in most formats.
constexpr int kRunsTogether = 2;

// A way of summing has `add`, for one run of one weight row against each row of activations, and
// `finish`, for a total.
struct FloatSums {
  using Sum = float;

  template <class Decoder, class Row>
  __device__ void add(const Decoder& decoder, const Row& row, Index run, int rows,
                      Sum (&sums)[kFewRows]) const {
    const Run weights = decoder.values(row, run);
#pragma unroll
    for (int m = 0; m < kFewRows; ++m) {
      if (m == rows) break;
      const auto values = load_aligned<Run>(x + m * stride + run * kRun);
#pragma unroll
      for (int i = 0; i < kRun; ++i) sums[m] = std::fma(weights[i], values[i], sums[m]);
    }
  }

  template <class Decoder, class Row>
  __device__ float finish(const Decoder& /*decoder*/, const Row& /*row*/, int /*m*/,
                          Sum sum) const {
    return sum;
  }

  const float* x;
  Index stride;
};

// If `kAreWhole`, the sum over a row is exact, and is scaled once.
template <bool kAreWhole>
struct LevelSums {
  using Sum = std::conditional_t<kAreWhole, std::int32_t, float>;

  template <class Decoder, class Row>
  __device__ void add(const Decoder& decoder, const Row& row, Index run, int rows,
                      Sum (&sums)[kFewRows]) const {
    const CodeRun weights = decoder.codes(row, run);
    const auto slot = static_cast<std::uint64_t>(run) % CodeStage::kRuns;
#pragma unroll
    for (int m = 0; m < kFewRows; ++m) {
      if (m == rows) break;
      const CodeStage& stage = x[m * stride + static_cast<std::uint64_t>(run) / CodeStage::kRuns];
      const auto codes = load_aligned<Words<4>>(&stage.codes[slot]);
      std::int32_t dot = 0;
#pragma unroll
      for (int i = 0; i < 4; ++i) dot = dot_bytes(weights.codes[i], codes[i], dot);
      if constexpr (kAreWhole) {
        sums[m] += dot;
      } else {
        sums[m] = std::fma(static_cast<float>(dot) * weights.scale, stage.scales[slot], sums[m]);
        if constexpr (Decoder::kCodes == Codes::kLevelsAndOffsets)
          sums[m] = std::fma(weights.offset, stage.offsets[slot], sums[m]);
      }
    }
  }

  template <class Decoder, class Row>
  __device__ float finish(const Decoder& decoder, const Row& row, int m, Sum sum) const {
    if constexpr (kAreWhole) {
      return stride > 0 ? scaled_sum(sum, x[m * stride].scales[0], decoder.codes(row, 0).scale) : 0;
    } else {
      return sum;
    }
  }

  const CodeStage* x;
  Index stride;
};

// A block takes a panel of weight rows, and cuts K into slices that take turns. Packed or not, the
// order of the sums is the same.
template <class Decoder, class Sums>
struct FewRows {
  using Sum = typename Sums::Sum;
  static constexpr int kSlices = 32;
  static constexpr int kThreads = kSlices * kPanelRows;
  static constexpr int kBlocksTogether = 1;
  struct Shared {
    Sum parts[kFewRows][kSlices][kPanelRows];
  };

  __device__ void operator()(Shared& shared) const {
    const int lane = thread_index() % kPanelRows;
    const int slice = thread_index() / kPanelRows;
    const auto rows = static_cast<int>(result.rows);
    const Index column = block_index() * kPanelRows + lane;
    const bool exists = column < result.columns;
    const auto row = decoder.row(first_row + (exists ? column : 0));

    Sum sums[kFewRows] = {};
    for (Index step = slice; step < (exists ? steps : 0); step += kSlices) {
#pragma unroll
      for (int i = 0; i < kRunsTogether; ++i)
        how.add(decoder, row, step * kRunsTogether + i, rows, sums);
    }
#pragma unroll
    for (int m = 0; m < kFewRows; ++m) shared.parts[m][slice][lane] = sums[m];
    sync_block();

    const int m = slice;
    if (m >= rows || !exists) return;
    Sum total = 0;
#pragma unroll
    for (int i = 0; i < kSlices; ++i) total += shared.parts[m][i][lane];
    result[0].put(m, column, how.finish(decoder, row, m, total));
  }

  Decoder decoder;
  Sums how;
  Result result;
  Index first_row;
  Index steps;
};

template <class Decoder, class Sums>
void stream(const Decoder& decoder, const Weight& w, const Sums& how, const Result& result) {
  launch(ceil_div(w.rows, kPanelRows),
         FewRows<Decoder, Sums>{decoder, how, result, w.first,
                                ceil_div(w.columns, kRunsTogether * kRun)});
}

template <class Decoder>
constexpr bool kMayHaveRowScales = requires(Decoder decoder) { decoder.scales; };

}  // namespace

void multiply_few_rows(const Array& a, const Weight& b, const Result& result) {
  const Array x = aligned_rows(a, DType::kFloat32, kRunsTogether * kRun);
  Array w = b.stored;
  if (w.is_plain() && (w.strides[1] != 1 || w.dtype == DType::kFloat64))
    w = dense(w, w.dtype == DType::kFloat64 ? DType::kFloat32 : w.dtype);
  visit_decoder(w, [&](const auto& decoder) {
    stream(decoder, b, FloatSums{device_data<float>(x), x.strides[0]}, result);
  });
}

void multiply_few_rows(const CodeRows& a, const Weight& b, bool are_whole, const Result& result) {
  const auto* x = device_data<CodeStage>(a.bytes);
  const Index stride = a.bytes.shape[1] / Index{sizeof(CodeStage)};
  visit_decoder(b.stored, [&]<class Decoder>(const Decoder& decoder) {
    if constexpr (are_levels(Decoder::kCodes)) {
      if (!are_whole) {
        stream(decoder, b, LevelSums<false>{x, stride}, result);
      } else if constexpr (kMayHaveRowScales<Decoder>) {
        stream(decoder, b, LevelSums<true>{x, stride}, result);
      }
    }
  });
}

}  // namespace nybble::cuda
