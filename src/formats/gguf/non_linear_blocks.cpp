// The IQ4 types, whose 4-bit codes index a table.

#include <algorithm>

#include "formats/gguf/blocks.h"
#include "formats/gguf/fits.h"

namespace nybble::gguf {
namespace {

constexpr std::size_t kPart = 32;

struct TableCodes {
  void encode(std::span<const float> x, float step) {
    Levels<kPart> levels;
    std::ranges::transform(x, levels.begin(), [multiplier = inverse(step)](float value) {
      return nearest_non_linear(multiplier * value);
    });
    planes.put(levels);
  }

  void decode(std::span<float> x, float step) const {
    std::ranges::transform(planes.get(), x.begin(),
                           [step](std::uint8_t code) { return step * kNonLinear[code]; });
  }

  BitPlanes<4, 16, kPart> planes;
};

struct Iq4Nl {
  static constexpr std::string_view kName = "iq4_nl";
  static constexpr std::size_t kValues = kPart;

  void encode(Values<kValues> x) {
    const float step = fit_non_linear(x);
    d = narrow_scale(kName, step);
    codes.encode(x, step);
  }

  void decode(std::span<float, kValues> x) const { codes.decode(x, static_cast<float>(d)); }

  Float16 d;
  TableCodes codes;
};

struct Iq4Xs {
  static constexpr std::string_view kName = "iq4_xs";
  static constexpr std::size_t kParts = 8;
  static constexpr std::size_t kValues = kParts * kPart;
  static constexpr int kScaleZero = 32;

  void encode(Values<kValues> x) {
    std::array<float, kParts> steps{};
    for (std::size_t j = 0; j < kParts; ++j) steps[j] = fit_non_linear(x.subspan(j * kPart, kPart));
    const float unit = -signed_peak(steps) / kScaleZero;
    d = narrow_scale(kName, unit);
    Levels<kParts> scales;
    for (std::size_t j = 0; j < kParts; ++j) {
      const int scale = nearest(inverse(unit) * steps[j], -kScaleZero, kScaleZero - 1);
      scales[j] = scale + kScaleZero;
      codes[j].encode(x.subspan(j * kPart, kPart), unit * static_cast<float>(scale));
    }
    high_scales.put(scales, 4);
    low_scales.put(scales);
  }

  void decode(std::span<float, kValues> x) const {
    const Levels<kParts> scales = high_scales.get(low_scales.get(), 4);
    for (std::size_t j = 0; j < kParts; ++j) {
      codes[j].decode(x.subspan(j * kPart, kPart),
                      static_cast<float>(d) * static_cast<float>(scales[j] - kScaleZero));
    }
  }

  Float16 d;
  BitPlanes<2, 1, kParts> high_scales;
  BitPlanes<4, 1, kParts> low_scales;
  std::array<TableCodes, kParts> codes;
};

}  // namespace

constinit const BlockCodec kIq4Nl = codec_of<Iq4Nl>(20);
constinit const BlockCodec kIq4Xs = codec_of<Iq4Xs>(23);

}  // namespace nybble::gguf
