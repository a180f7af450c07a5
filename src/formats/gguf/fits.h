#pragma once

#include <array>
#include <cstdint>
#include <span>

// The searches for one sub-block's scale. Each tries several roundings, refits the scale to each by
// weighted least squares, and keeps the best. The order of operations is ggml's, so the bytes are.
namespace nybble::gguf {

/// value = scale * level + offset.
struct AffineFit {
  float scale = 0;
  float offset = 0;  ///< Never positive.
};

struct AffineSearch {
  int top_level;
  float first_stretch;  ///< Trial t maps the range of the values to top_level + first_stretch + t
                        ///< / 10.
  int trials;
  bool absolute_error;  ///< Minimizes |error| weighted by |x|, and not the squared error.
};

/// Fits up to 32 values, and writes their levels.
AffineFit fit_affine(std::span<const float> x, const AffineSearch& search,
                     std::span<std::uint8_t> levels);

/// Each of these fits value = scale * (level - half of the range), and returns the scale.
float fit_six_bits(std::span<const float> x, std::span<std::uint8_t> levels);
float fit_three_bits(std::span<const float> x, std::span<std::uint8_t> levels);

/// The values that IQ4's codes stand for, denser near zero.
inline constexpr std::array<std::int8_t, 16> kNonLinear = {
    -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

/// The code of the entry nearest to `value`, ties upward.
std::uint8_t nearest_non_linear(float value);

/// Fits value = scale * an entry of kNonLinear, and returns the scale.
float fit_non_linear(std::span<const float> x);

/// A peak below this is fitted as zero.
inline constexpr float kNegligible = 1e-15F;

}  // namespace nybble::gguf
