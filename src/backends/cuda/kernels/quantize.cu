// The kernels that turn values into codes, by the rules of src/formats.

#include <cmath>

#include "backends/cuda/kernels/run.h"
#include "backends/cuda/kernels/scales.cuh"
#include "core/philox.h"
#include "formats/scales.h"

namespace nybble::cuda {
namespace {

// Gives blocks their scales, and writes all parts of an array but its codes.
class ScaleWriter {
 public:
  ScaleWriter(const Array& y, const Array* tensor_peak, const Array* multiplier, const Fault& fault)
      : family_(y.encoding()->family()),
        rule_(y.encoding()->rule),
        tensor_scale_kind_(y.encoding()->tensor_scale),
        largest_element_(traits_of(y.encoding()->element).largest),
        largest_multiplier_(largest_multiplier(*y.encoding(), y.dtype)),
        tensor_peak_(device_data<float>(tensor_peak)),
        multiplier_(device_data<float>(multiplier)),
        scales_(device_data<std::uint8_t>(*y.quantized->scales)),
        zero_points_(device_data<float>(address_of(y.quantized->zero_points))),
        tensor_scale_(device_data<float>(address_of(y.quantized->tensor_scale))),
        fault_(device_data<std::int32_t>(fault.flag())) {}

  /// Returns what takes values to elements: a divisor for integers, and otherwise a multiplier.
  __device__ float choose(Index block, float peak, bool writes) const {
    const Choice choice = choice_for(peak);
    if (!writes) return choice.factor;
    if (family_ == Family::kMx || family_ == Family::kNvfp4) {
      scales_[block] = static_cast<std::uint8_t>(choice.code);
    } else {
      reinterpret_cast<float*>(scales_)[block] = choice.scale;
    }
    if (zero_points_ != nullptr) zero_points_[block] = 0;
    if (block == 0 && tensor_scale_ != nullptr)
      *tensor_scale_ = family_ == Family::kNvfp4 ? nvfp4().tensor_scale() : 1;
    if (choice.is_refused) *fault_ = 1;
    return choice.factor;
  }

 private:
  struct Choice {
    float factor;
    float scale;
    int code;
    bool is_refused;
  };

  __device__ Nvfp4Rule nvfp4() const { return {tensor_scale_kind_, *tensor_peak_}; }

  __device__ Choice choice_for(float peak) const {
    if (multiplier_ != nullptr) {
      // Raising an error would wait for the device.
      return {.factor = *multiplier_,
              .scale = is_multiplier(*multiplier_) ? 1 / *multiplier_ : kNanFloat};
    }
    if (family_ == Family::kFp8) {
      const float multiplier = fp8_multiplier(peak, largest_element_, largest_multiplier_, rule_);
      return {.factor = multiplier, .scale = 1 / multiplier};
    }
    if (family_ == Family::kMx) {
      const int code = mx_scale(peak, largest_element_, rule_.scale_rule);
      return {.factor = mx_multiplier(code), .code = code};
    }
    if (family_ == Family::kNvfp4) {
      const Nvfp4Rule rule = nvfp4();
      const int code = encode_element<Element::kE4M3>(peak * rule.peak_to_scale());
      return {.factor = rule.multiplier(code), .code = code, .is_refused = rule.overflows()};
    }
    const float scale = integer_scale(peak, largest_element_);
    return {.factor = scale, .scale = scale, .is_refused = !is_finite(peak)};
  }

  Family family_;
  EncodeRule rule_;
  TensorScale tensor_scale_kind_;
  float largest_element_;
  float largest_multiplier_;
  const float* tensor_peak_;
  const float* multiplier_;
  std::uint8_t* scales_;
  float* zero_points_;
  float* tensor_scale_;
  std::int32_t* fault_;
};

// As a stream of bits from the lowest.
template <Element kElement>
__device__ Words<4> encode_run(const Run& values) {
  constexpr int kBits = traits_of(kElement).bits;
  Words<4> words{};
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    const auto code = static_cast<std::uint32_t>(encode_element<kElement>(values[i]));
    const int bit = i * kBits % 32;
    words[i * kBits / 32] |= code << bit;
    if (bit + kBits > 32) words[i * kBits / 32 + 1] |= code >> (32 - bit);
  }
  return words;
}

// One pass, where a team of lanes holds a block and can find its peak. Otherwise `factors` are
// given.
struct Encode {
  __device__ void operator()(Index thread) const { encode(source.place(thread)); }

  /// The whole warp must call it.
  __device__ void encode(RunPlace at) const {
    const int count = source.count(at);
    Run values = source.read(at);
    const std::int32_t peak =
        factors == nullptr ? across_team(peak_bits(values), team, Larger{}) : 0;
    if (count == 0) return;

    const Index block = grid.at(at.row, at.column());
    float factor = factors != nullptr
                       ? factors[block]
                       : writer.choose(block, std::bit_cast<float>(peak), at.run % team == 0);
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      if (!grid.keeps_runs_whole() && i < count) factor = factors[grid.at(at.row, at.column() + i)];
      values[i] = i < count ? scaled(values[i], factor) : 0;
    }
    if (seed != nullptr) {
      const auto random = std::bit_cast<Words<4>>(philox(*seed, at.run, at.row));
#pragma unroll
      for (int i = 0; i < kRun; ++i)
        values[i] = round_stochastically(values[i], byte_at(random, i));
    }
    write(at,
          visit_element(element, [&]<Element kElement>() { return encode_run<kElement>(values); }));
  }

  __device__ float scaled(float value, float factor) const {
    if (is_integer(element)) return value / factor;
    // An MX block's scale alone makes it NaN. A GPU's product would lose the sign of a NaN.
    return std::isnan(factor) ? 0 : std::copysign(value * factor, value);
  }

  __device__ void write(RunPlace at, const Words<4>& words) const {
    const Index first = at.run * run_bytes;
    const Index bytes = at_most(row_bytes - first, run_bytes);
    std::uint8_t* to = codes + at.row * row_bytes + first;
    if (bytes == 16 && is_aligned_for<Words<4>>(to)) {
      store_aligned(to, words);
    } else if (bytes == 8 && is_aligned_for<Words<2>>(to)) {
      store_aligned(to, Words<2>{words[0], words[1]});
    } else {
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        if (i < bytes) to[i] = static_cast<std::uint8_t>(byte_at(words, i));
      }
    }
  }

  PlainRuns source;
  BlockGrid grid;
  ScaleWriter writer;
  int team;
  const float* factors;
  const std::uint64_t* seed;
  Element element;
  std::uint8_t* codes;
  Index row_bytes;
  Index run_bytes;
};

// A block of threads encodes a square of the matrix by rows, and then by columns while its values
// are in the cache.
struct EncodeBothWays {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksTogether = 1;
  struct Shared {};

  __device__ void operator()(Shared& /*shared*/) const {
    const Index down = block_index() / squares_across;
    const Index across = block_index() % squares_across;
    const int side = side_in_runs * kRun;
#pragma unroll 1
    for (int way = 0; way < 2; ++way) {
      const Encode& copy = copies[way];
      // Neighbouring lanes take the runs that lie side by side, as far as their teams allow.
      const int width = way == 0 ? side_in_runs : static_cast<int>(at_least(copy.team, 2));
      for (int i = thread_index(); i < side * side_in_runs; i += kThreads) {
        const Index row = (way == 0 ? down : across) * side + i / width % side;
        const Index run =
            (way == 0 ? across : down) * side_in_runs + i / width / side * width + i % width;
        copy.encode(row < copy.source.rows() ? RunPlace{row, run} : copy.source.nowhere());
      }
    }
  }

  Encode copies[2];
  int side_in_runs;
  Index squares_across;
};

// How many lanes hold a block, or 0 if no team can.
int team_for(BlockShape block) {
  const auto runs = static_cast<std::uint64_t>(block.columns / kRun);
  const bool fits = block.rows == 1 && block.columns % kRun == 0 && runs <= kWarp;
  return fits && std::has_single_bit(runs) ? static_cast<int>(runs) : 0;
}

// `peaks` is absent where the multiplier is given.
Array choose_scales(const ScaleWriter& writer, const Array* peaks, const Array& y) {
  const Encoding& encoding = *y.encoding();
  const Index across = encoding.scale_columns(row_length(y.shape));
  const Index repeats = encoding.family() == Family::kNvfp4 ? encoding.block.rows : 1;
  Array result = scratch(y, y.quantized->scales->shape, DType::kFloat32);
  const auto* found = device_data<float>(peaks);
  auto* factors = device_data<float>(result);
  launch_each(result.size(), [=] __device__(Index i) {
    const float peak = found != nullptr ? found[i / across / repeats * across + i % across] : 0;
    factors[i] = writer.choose(i, peak, /*writes=*/true);
  });
  return result;
}

struct Encoder {
  Encode kernel;
  std::optional<Array> factors;  // Held until the kernel is queued.
};

Encoder encoder_for(const Array& x, const Array& y, const Array* peak, const Array* multiplier,
                    const Array* seed, const Fault& fault) {
  const Encoding& encoding = *y.encoding();
  const ScaleWriter writer(y, peak, multiplier, fault);
  const int team = team_for(encoding.block);
  std::optional<Array> factors;
  if (encoding.has_one_scale()) {
    factors = choose_scales(writer, peak, y);
  } else if (team == 0) {
    const Array peaks = block_peaks(x, encoding.block);
    factors = choose_scales(writer, &peaks, y);
  }
  return {{.source = PlainRuns(x, at_least(team, 1)),
           .grid = scale_grid(y),
           .writer = writer,
           .team = team,
           .factors = device_data<float>(address_of(factors)),
           .seed = device_data<std::uint64_t>(encoding.rule.stochastic ? seed : nullptr),
           .element = encoding.element,
           .codes = device_data<std::uint8_t>(y),
           .row_bytes = y.row_bytes(),
           .run_bytes = encoding.row_bytes(kRun)},
          factors};
}

void encode_both_ways(const Encode& by_rows, const Encode& by_columns) {
  const auto side_in_runs = static_cast<int>(at_least(by_rows.team, 4));
  const Index side = side_in_runs * kRun;
  const Index across = ceil_div(by_columns.source.rows(), side);
  launch(ceil_div(by_rows.source.rows(), side) * across,
         EncodeBothWays{{by_rows, by_columns}, side_in_runs, across});
}

}  // namespace

void run(const primitive::Quantize& params, Arrays in, Arrays out) {
  const Array& y = *out[0];
  const Encoding& encoding = *y.encoding();
  const bool searches = !encoding.has_elements() || encoding.rule.refine;
  if (searches || y.size() == 0) {
    run_on_host(params, in, out);
    return;
  }

  const Array x = plain_values(*in[0]);
  const Fault fault(y, /*can_fail=*/encoding.family() > Family::kMx);
  const Encoder rows = encoder_for(x, y, in[1], in[2], in[4], fault);
  if (out.size() == 1) {
    launch_each(rows.kernel.source.threads(), rows.kernel);
  } else {
    encode_both_ways(rows.kernel, encoder_for(*in[5], *out[1], in[1], in[2], in[6], fault).kernel);
  }
  fault.raise(params, in.first(5), out.first(1));
}

void run(const primitive::EncodeElements& params, Arrays in, Arrays out) {
  // Overflows are rare, so the CPU's kernel deals with a tensor that may have one.
  const float largest = params.saturate ? INFINITY : traits_of(params.element).largest;
  const bool refuses_nan = !has_nan(params.element);
  const Fault fault(*in[0], /*can_fail=*/refuses_nan || !params.saturate);
  auto* flag = device_data<std::int32_t>(fault.flag());
  const auto* x = device_data<float>(*in[0]);
  auto* codes = device_data<std::uint8_t>(*out[0]);
  launch_each(in[0]->size(), [=] __device__(Index i) {
    const float value = x[i];
    if (std::abs(value) > largest || (refuses_nan && std::isnan(value))) *flag = 1;
    codes[i] = static_cast<std::uint8_t>(visit_element(
        params.element, [&]<Element kElement>() { return encode_element<kElement>(value); }));
  });
  fault.raise(params, in, out);
}

}  // namespace nybble::cuda
