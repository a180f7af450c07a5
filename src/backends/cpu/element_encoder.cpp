#include "backends/cpu/element_encoder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/host_memory.h"
#include "core/philox.h"
#include "formats/elements.h"
#include "formats/refine.h"

namespace nybble::cpu {
namespace {

constexpr Index kRandomBytes = 16;  // From one call of Philox.

void round_scales(Element element, std::span<const float> values, float multiplier,
                  std::uint8_t* codes) {
  kernels().elements.loops_for(element).encode(values.data(), std::ssize(values), {&multiplier},
                                               codes, values.data());
}

}  // namespace

// For one row of a patch.
struct ElementEncoder::Scratch {
  Scratch(Index width, Index blocks)
      : memory((round_up(width, kPanel) + 2 * round_up(blocks, kPanel)) * Index{sizeof(float)} +
               round_up(width, kRandomBytes)),
        values(memory.data<float>()),
        peaks(values + round_up(width, kPanel)),
        factors(peaks + round_up(blocks, kPanel)),
        bytes(reinterpret_cast<std::uint8_t*>(factors + round_up(blocks, kPanel))) {}

  HostMemory memory;  // Each array starts a cache line.
  float* values;
  float* peaks;
  float* factors;
  std::uint8_t* bytes;
};

ElementEncoder::ElementEncoder(const Array& x, const Array* peak, const Array* multiplier,
                               std::uint64_t seed, const Array& y)
    : reader_(x),
      y_(&y),
      encoding_(y.encoding()),
      kernels_(&kernels().elements),
      loops_(kernels_->loops_for(encoding_->element)),
      chooser_(*encoding_, y.dtype, peak != nullptr ? *peak->data<float>() : 0, round_scales),
      seed_(seed),
      row_bytes_(y.row_bytes()),
      block_columns_(encoding_->block.columns) {
  const Quantized& parts = *y.quantized;
  if (block_columns_ == 0) {
    block_columns_ =
        encoding_->has_one_scale() ? Patches::kWidth : std::max<Index>(row_length(y.shape), 1);
  }
  if (multiplier != nullptr) {
    tensor_factor_ = *multiplier->data<float>();
    *parts.scales->data<float>() = scale_for_multiplier("quantize", *tensor_factor_);
  } else if (encoding_->has_one_scale()) {
    chooser_.choose({peak->data<float>(), 1}, parts.scales->data(), &tensor_factor_.emplace());
  }
}

void ElementEncoder::run() const {
  const Quantized& parts = *y_->quantized;
  if (parts.tensor_scale) *parts.tensor_scale->data<float>() = chooser_.tensor_scale();
  if (parts.zero_points) std::fill_n(parts.zero_points->data<float>(), parts.scales->size(), 0.F);
  if (y_->size() == 0 && !tensor_factor_ && parts.scales->dtype == DType::kFloat32) {
    std::fill_n(parts.scales->data<float>(), parts.scales->size(), 1.F);  // Of empty rows.
  }

  const Patches patches(y_->shape, {std::max<Index>(encoding_->block.rows, 1), block_columns_});
  patches.for_ranges([&](Index begin, Index end) {
    Scratch scratch(patches.width(), ceil_div(patches.width(), block_columns_));
    if (tensor_factor_) scratch.factors[0] = *tensor_factor_;
    for (Index index = begin; index < end; ++index) encode_patch(patches[index], scratch);
  });
}

void ElementEncoder::encode_patch(const Patch& patch, Scratch& scratch) const {
  const auto stretch_of = [&](Index row) {
    return Stretch{patch.row + row, patch.column, patch.columns};
  };
  const float* values = nullptr;
  if (!tensor_factor_) {
    const Index blocks = ceil_div(patch.columns, block_columns_);
    std::fill_n(scratch.peaks, blocks, 0.F);
    // From the last row, so that the first is still at hand afterwards.
    for (Index row = patch.rows - 1; row >= 0; --row) {
      values = reader_.floats(stretch_of(row), scratch.values);
      kernels_->raise_peaks(values, patch.columns, block_columns_, scratch.peaks);
    }
    choose_scales(patch, blocks, scratch);
  }
  for (Index row = 0; row < patch.rows; ++row) {
    if (row > 0 || values == nullptr) values = reader_.floats(stretch_of(row), scratch.values);
    // Rounding is the long step, and the next values most likely follow these.
    const float* upcoming = values + patch.columns;
    if (only_multiplies(stretch_of(row))) {
      const Multipliers multipliers{scratch.factors,
                                    std::countr_zero(static_cast<std::uint64_t>(block_columns_))};
      write_codes(stretch_of(row), values, multipliers, upcoming, scratch);
      continue;
    }
    if (encoding_->rule.refine) {
      refine(patch, values, scratch);
    } else {
      scale(stretch_of(row), values, scratch);
    }
    write_codes(stretch_of(row), scratch.values, {}, upcoming, scratch);
  }
}

// Whether the rounding loop can do all that `scale` would.
bool ElementEncoder::only_multiplies(const Stretch& stretch) const {
  if (divides() || encoding_->rule.stochastic || block_columns_ < kPanel ||
      !std::has_single_bit(static_cast<std::uint64_t>(block_columns_))) {
    return false;
  }
  return encoding_->family() != Family::kMx ||
         std::memchr(scale_address(stretch.row, stretch.first), kNanMxScale,
                     ceil_div(stretch.count, block_columns_)) == nullptr;
}

std::byte* ElementEncoder::scale_address(Index row, Index column) const {
  const Array& scales = *y_->quantized->scales;
  const Index index = encoding_->scale_row(row) * encoding_->scale_columns(y_->shape.back()) +
                      column / block_columns_;
  return scales.data() + index * itemsize(scales.dtype);
}

void ElementEncoder::choose_scales(const Patch& patch, Index blocks, Scratch& scratch) const {
  std::byte* scales = scale_address(patch.row, patch.column);
  chooser_.choose({scratch.peaks, static_cast<std::size_t>(blocks)}, scales, scratch.factors);
  if (encoding_->family() != Family::kNvfp4) return;
  for (Index row = 1; row < patch.rows; ++row) {
    std::copy_n(scales, blocks, scale_address(patch.row + row, patch.column));
  }
}

// Replaces the chosen scales, and leaves whole numbers in `scratch.values`.
void ElementEncoder::refine(const Patch& patch, const float* values, Scratch& scratch) const {
  auto* scales = reinterpret_cast<float*>(scale_address(patch.row, patch.column));
  for (Index first = 0, block = 0; first < patch.columns; first += block_columns_, ++block) {
    const auto count = static_cast<std::size_t>(std::min(block_columns_, patch.columns - first));
    scales[block] =
        refine_scale({values + first, count}, scratch.peaks[block],
                     traits_of(encoding_->element).largest, y_->dtype, &scratch.values[first]);
  }
}

// Leaves the values in the range of the elements, in `scratch.values`.
void ElementEncoder::scale(const Stretch& stretch, const float* values, Scratch& scratch) const {
  float* scaled = scratch.values;
  const auto combine = divides() ? kernels_->divide : kernels_->multiply;
  combine(values, stretch.count, {scratch.factors, block_columns_}, scaled);

  if (encoding_->family() == Family::kMx) {
    // The scale alone makes such a block NaN. The sign of a computed NaN varies by processor.
    for (Index first = 0, block = 0; first < stretch.count; first += block_columns_, ++block) {
      if (!std::isnan(scratch.factors[block])) continue;
      std::fill_n(scaled + first, std::min(block_columns_, stretch.count - first), 0.F);
    }
  }
  if (encoding_->rule.stochastic) {
    for (Index first = 0; first < stretch.count; first += kRandomBytes) {
      const auto bits = philox(seed_, (stretch.first + first) / kRandomBytes, stretch.row);
      std::memcpy(&scratch.bytes[first], bits.data(), kRandomBytes);
    }
    kernels_->round_at_random(scratch.bytes, stretch.count, scaled);
  }
}

void ElementEncoder::write_codes(const Stretch& stretch, const float* values,
                                 Multipliers multipliers, const float* upcoming,
                                 Scratch& scratch) const {
  std::uint8_t* out =
      y_->data<std::uint8_t>() + stretch.row * row_bytes_ + encoding_->row_bytes(stretch.first);
  const Index group = encoding_->code_group();
  if (group == 1) {
    loops_.encode(values, stretch.count, multipliers, out, upcoming);
    return;
  }
  std::uint8_t* codes = scratch.bytes;
  loops_.encode(values, stretch.count, multipliers, codes, upcoming);
  const Index groups = ceil_div(stretch.count, group);
  const std::uint8_t zero = is_integer(encoding_->element) ? encode_element<Element::kInt4>(0) : 0;
  std::fill(codes + stretch.count, codes + groups * group, zero);
  kernels_->pack(traits_of(encoding_->element).bits, codes, groups, out);
}

}  // namespace nybble::cpu
