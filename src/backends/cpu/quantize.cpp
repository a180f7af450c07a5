// The kernels that turn values into codes.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <vector>

#include "backends/cpu/element_encoder.h"
#include "backends/cpu/run.h"
#include "core/host_memory.h"
#include "core/message.h"
#include "formats/elements.h"
#include "formats/gguf/codec.h"
#include "formats/palette.h"
#include "nybble/error.h"

namespace nybble::cpu {
namespace {

float peak_of(const float* values, Index count) {
  float peak = 0;
  kernels().elements.raise_peaks(values, count, count, &peak);
  return peak;
}

void encode_gguf(const Array& x, const Array* importance, const Array& y) {
  const FormatSpec& format = *y.encoding()->format;
  const RowReader reader(x);
  const std::optional<RowReader> weigher =
      importance != nullptr ? std::optional(RowReader(*importance)) : std::nullopt;
  const Patches patches(x.shape, format.codec->values);
  patches.for_ranges([&](Index begin, Index end) {
    std::vector<float> scratch(2 * patches.width());
    for (Index index = begin; index < end; ++index) {
      const Patch patch = patches[index];
      const Stretch stretch{patch.row, patch.column, patch.columns};
      const auto count = static_cast<std::size_t>(patch.columns);
      const float* values = reader.floats(stretch, scratch.data());
      require_finite(format.name, peak_of(values, patch.columns));
      std::span<const float> weights;
      if (weigher) weights = {weigher->floats(stretch, &scratch[count]), count};
      format.codec->encode(
          {values, count}, weights,
          y.data() + patch.row * y.row_bytes() + y.encoding()->row_bytes(patch.column));
    }
  });
}

void encode_palettes(const Array& x, const Array& y) {
  const PaletteLayout layout = y.encoding()->palette(y.dtype);
  const RowReader reader(x);
  const Index columns = row_length(x.shape);
  constexpr Index kValueCost = 64;
  parallel_ranges(
      ceil_div(x.size(), layout.block), layout.block * kValueCost, [&](Index begin, Index end) {
        std::vector<double> values;
        for (Index first = begin * layout.block; first < std::min(end * layout.block, x.size());
             first += layout.block) {
          values.resize(std::min(layout.block, x.size() - first));
          for (Index done = 0; done < std::ssize(values);) {
            const Index column = (first + done) % columns;
            const Index count = std::min(columns - column, std::ssize(values) - done);
            reader.read({(first + done) / columns, column, count}, &values[done], DType::kFloat64);
            done += count;
          }
          for (const double value : values) {
            if (!std::isfinite(value))
              require_finite(y.encoding()->format->name, static_cast<float>(value));
          }
          layout.encode_block(values, y.data() + layout.bytes(first));
        }
      });
}

// Gives the codes of values that may not saturate, where they have overflowed.
void mark_overflows(Element element, const float* x, Index count, std::uint8_t* codes) {
  const ElementTraits type = traits_of(element);
  // Half a step past the largest value is a tie, which goes to the even code.
  const float step =
      std::ldexp(1.F, is_integer(element) ? 0 : std::ilogb(type.largest) - type.mantissa_bits);
  const float tie = element == Element::kE8M0 ? type.largest : type.largest + step / 2;
  const bool tie_fits = element == Element::kE4M3 || element == Element::kE8M0;
  for (Index i = 0; i < count; ++i) {
    const float value =
        is_integer(element) && x[i] < 0 ? std::nextafter(-x[i] - 1, 0.F) : std::abs(x[i]);
    if (std::isnan(value) || value < tie || (value == tie && tie_fits)) continue;
    if (!has_nan(element)) {
      throw FormatError(message("encode_elements: ", x[i], " overflows ", element,
                                ", which has neither infinity nor NaN; let it saturate"));
    }
    if (element != Element::kE8M0 || x[i] > 0) ++codes[i];  // The code after the largest value's.
  }
}

}  // namespace

void run(const primitive::Peak& /*params*/, Arrays in, Arrays out) {
  const RowReader reader(*in[0]);
  const Patches patches(in[0]->shape);
  std::atomic<std::int32_t> peak_bits = 0;
  patches.for_ranges([&](Index begin, Index end) {
    float scratch[Patches::kWidth];
    std::int32_t own = 0;
    // The last range first: it was written most recently, and the first is wanted next.
    for (Index index = patches.count() - end; index < patches.count() - begin; ++index) {
      const Patch patch = patches[index];
      const float* values = reader.floats({patch.row, patch.column, patch.columns}, scratch);
      own = std::max(own, magnitude_bits(peak_of(values, patch.columns)));
    }
    for (std::int32_t seen = 0; seen < own && !peak_bits.compare_exchange_weak(seen, own);) {
    }
  });
  *out[0]->data<float>() = std::bit_cast<float>(peak_bits.load());
}

void run(const primitive::Quantize& /*params*/, Arrays in, Arrays out) {
  const Array& x = *in[0];
  const Array& y = *out[0];
  if (y.encoding()->has_elements()) {
    ElementEncoder(x, in[1], in[2], in[4] != nullptr ? *in[4]->data<std::uint64_t>() : 0, y).run();
  } else if (y.encoding()->family() == Family::kGguf) {
    encode_gguf(x, in[3], y);
  } else {
    encode_palettes(x, y);
  }
  if (x.buffer->file_backed && !x.packed && is_row_major(x.shape, x.strides)) {
    release_file_pages(x.data(), x.bytes());
  }
}

void run(const primitive::EncodeElements& params, Arrays in, Arrays out) {
  const auto encode = kernels().elements.loops_for(params.element).encode;
  Patches({in[0]->size()}).for_each([&](const Patch& patch) {
    const float* x = in[0]->data<float>() + patch.column;
    std::uint8_t* codes = out[0]->data<std::uint8_t>() + patch.column;
    if (!has_nan(params.element) && std::isnan(peak_of(x, patch.columns))) {
      throw FormatError(message("encode_elements: the tensor holds NaN; ", params.element,
                                " has no code for it"));
    }
    encode(x, patch.columns, {}, codes, x + patch.columns);
    if (!params.saturate) mark_overflows(params.element, x, patch.columns, codes);
  });
}

}  // namespace nybble::cpu
