#include "backends/cuda/kernels/operands.cuh"

#include "backends/cuda/kernels/decode.h"
#include "backends/cuda/kernels/decoders.cuh"
#include "backends/cuda/kernels/planes.cuh"
#include "backends/cuda/kernels/run.h"

namespace nybble::cuda {
namespace {

Index padded_runs(Index columns) { return round_up(ceil_div(columns, kRun), CodeStage::kRuns); }

CodeRows allocate_codes(const Array& beside, Index rows, Index columns, CodeRows::Form form) {
  const Index stages = padded_runs(columns) / CodeStage::kRuns;
  if (form == CodeRows::Form::kStages)
    return {scratch(beside, {rows, stages * Index{sizeof(CodeStage)}}, DType::kInt8)};
  CodeRows whole{scratch(beside, {rows, stages * CodeStage::kRuns * kRun}, DType::kInt8),
                 scratch(beside, {rows}, DType::kFloat32)};
  if (columns == 0) fill_with_zeros(*whole.scales);
  return whole;
}

class CodeWriter {
 public:
  explicit CodeWriter(const CodeRows& rows)
      : bytes_(device_data(rows.bytes)),
        row_bytes_(rows.bytes.shape[1]),
        scales_(device_data<float>(address_of(rows.scales))) {}

  __device__ void put(RunPlace at, const CodeRun& run) const {
    std::byte* row = bytes_ + at.row * row_bytes_;
    if (scales_ != nullptr) {
      store_aligned(row + at.column(), run.codes);
      if (at.run == 0) scales_[at.row] = run.scale;
      return;
    }
    CodeStage& stage = reinterpret_cast<CodeStage*>(row)[at.run / CodeStage::kRuns];
    const Index i = at.run % CodeStage::kRuns;
    store_aligned(&stage.codes[i], run.codes);
    stage.scales[i] = run.scale;
    stage.offsets[i] = run.offset;
  }

 private:
  std::byte* bytes_;
  Index row_bytes_;
  float* scales_;
};

struct ValueWriter {
  __device__ void put(RunPlace at, const CodeRun& run) const {
    Run values;
#pragma unroll
    for (int i = 0; i < kRun; ++i)
      values[i] = run.scale * decode_element<Element::kInt8>(byte_at(run.codes, i));
    store_aligned(data + at.row * row_length + at.column(), values);
  }

  float* data;
  Index row_length;
};

template <class Writer>
void round_activations(const Array& x, bool by_rows, const Writer& writer) {
  const std::optional<Array> found = by_rows ? std::optional(block_peaks(x, {1, 0})) : std::nullopt;
  const auto* row_peaks = device_data<std::int32_t>(address_of(found));
  const PlainRuns source(x, CodeStage::kRuns);
  launch_each(source.threads(), [=] __device__(Index thread) {
    const RunPlace at = source.place(thread);
    const Run values = source.read(at);
    const ActivationScale rule(by_rows ? row_peaks[at.row]
                                       : across_team(peak_bits(values), 2, Larger{}));
    CodeRun run{.scale = rule.scale};
    std::int32_t sum = 0;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const std::uint32_t code = encode_element<Element::kInt8>(values[i] * rule.multiplier);
      run.codes[i / 4] |= code << i % 4 * 8;
      if (i % 4 == 3) sum = dot_bytes(run.codes[i / 4], 0x0101'0101, sum);
    }
    run.offset = rule.scale * static_cast<float>(sum);
    if (at.run < source.runs()) writer.put(at, run);
  });
}

template <class Decoder>
void copy_codes(const Decoder& decoder, const Weight& w, const CodeWriter& writer) {
  const Index runs = padded_runs(w.columns);
  const Index first = w.first;
  launch_each(w.rows * runs, [=] __device__(Index i) {
    const RunPlace at{i / runs, i % runs};
    writer.put(at, decoder.codes(decoder.row(first + at.row), at.run));
  });
}

Codes codes_of(const Array& x) {
  if (!x.quantized || x.quantized->zero_points) return Codes::kNone;
  const Encoding& encoding = *x.encoding();
  if (encoding.family() == Family::kGguf) return Codes::kLevels;
  if (!encoding.has_elements() || !scale_grid(x).keeps_runs_whole()) return Codes::kNone;
  return visit_element(encoding.element,
                       [&]<Element kElement>() { return ElementDecoder<kElement>::kCodes; });
}

// Applies `relay` to each matrix of `x` once, though a batch axis may repeat it.
template <class Relay>
Array for_distinct_matrices(const Array& x, const Relay& relay) {
  Array distinct = x;
  for (Index axis = 0; axis < x.ndim() - 2; ++axis) {
    if (x.strides[axis] == 0) distinct.shape[axis] = 1;
  }
  Array result = relay(distinct);
  for (Index axis = 0; axis < x.ndim() - 2; ++axis) {
    result.shape[axis] = x.shape[axis];
    if (x.strides[axis] == 0) result.strides[axis] = 0;
  }
  return result;
}

Array split_into_planes(const Array& x) {
  const PlainRuns source(x, 1);
  Shape shape = x.shape;
  shape.back() = source.runs() * Index{sizeof(PlaneRun)};
  Array result = scratch(x, shape, DType::kInt8);
  auto* runs = device_data<PlaneRun>(result);
  launch_each(source.threads(), [=] __device__(Index thread) {
    const RunPlace at = source.place(thread);
    if (at.run >= source.runs()) return;
    const Run values = source.read(at);
    PlaneRun planes;
#pragma unroll
    for (int i = 0; i < kRun / 2; ++i) {
      const Planes<std::uint32_t> words = split(values[2 * i], values[2 * i + 1]);
#pragma unroll
      for (int plane = 0; plane < kPlanes; ++plane) planes[plane][i] = words[plane];
    }
    store_aligned(&runs[at.row * source.runs() + at.run], planes);
  });
  return result;
}

}  // namespace

bool has_decoder(const FormatSpec& format) {
  bool is_found = format.family != Family::kGguf;
  gguf_types::visit(format, [&](auto /*type*/) { is_found = true; });
  return is_found;
}

bool has_levels(const Array& weight) { return are_levels(codes_of(weight)); }

bool has_fp8_steps(const Array& x) {
  return codes_of(x) == Codes::kFp8 && x.encoding()->block.columns % (2 * kRun) == 0;
}

Weight Weight::of(const Array& w, Index index) {
  const Index rows = w.shape[w.ndim() - 2];
  if (!w.is_plain()) return {w, index * rows, rows, w.shape.back()};
  Array matrix = w;
  if (w.ndim() == 3) {
    matrix = sliced(w, 0, index, index + 1);
    matrix.shape.erase(0);
    matrix.strides.erase(0);
  }
  return {matrix, 0, rows, w.shape.back()};
}

Weight Weight::slab(Index first_row, Index count) const {
  if (stored.is_plain()) return of(sliced(stored, 0, first_row, first_row + count));
  return {stored, first + first_row, count, columns};
}

Array Weight::values(DType dtype, Index first_column, Index end) const {
  if (stored.is_plain()) return sliced(stored, 1, first_column, end);
  Array result = scratch(stored, {rows, end - first_column}, dtype);
  decode(stored, {.first_row = first, .first_column = first_column}, result);
  return result;
}

CodeRows rounded_codes(const Array& x, bool by_rows, CodeRows::Form form) {
  CodeRows result = allocate_codes(x, x.shape[0], x.shape[1], form);
  round_activations(x, by_rows, CodeWriter(result));
  return result;
}

Array rounded_values(const Array& x, bool by_rows) {
  const Array padded = scratch(x, {x.shape[0], padded_runs(x.shape[1]) * kRun}, DType::kFloat32);
  round_activations(x, by_rows, ValueWriter{device_data<float>(padded), padded.shape[1]});
  return sliced(padded, 1, 0, x.shape[1]);
}

CodeRows stored_codes(const Weight& w, CodeRows::Form form) {
  CodeRows result = allocate_codes(w.stored, w.rows, w.columns, form);
  visit_decoder(w.stored, [&]<class Decoder>(const Decoder& decoder) {
    if constexpr (Decoder::kCodes != Codes::kNone) copy_codes(decoder, w, CodeWriter(result));
  });
  return result;
}

Array aligned_rows(const Array& x, DType dtype, Index multiple) {
  const Index last = x.ndim() - 1;
  const Index unit = 16 / itemsize(dtype);
  bool is_aligned = x.dtype == dtype && x.strides[last] == 1 && x.shape[last] % multiple == 0 &&
                    reinterpret_cast<std::uintptr_t>(device_data(x)) % 16 == 0;
  for (Index axis = 0; axis < last; ++axis)
    is_aligned &= x.shape[axis] == 1 || x.strides[axis] % unit == 0;
  if (is_aligned) return x;
  return for_distinct_matrices(x, [&](const Array& distinct) {
    Shape shape = distinct.shape;
    shape[last] = round_up(shape[last], at_least(multiple, unit));
    const Array padded = scratch(x, shape, dtype);
    if (x.shape[last] % multiple != 0) fill_with_zeros(padded);
    Array result = sliced(padded, last, 0, x.shape[last]);
    copy(distinct, result);
    return result;
  });
}

Array as_planes(const Array& x) { return for_distinct_matrices(x, split_into_planes); }

}  // namespace nybble::cuda
