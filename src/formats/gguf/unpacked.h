#pragma once

#include <array>
#include <cmath>
#include <span>
#include <string_view>

#include "core/half.h"
#include "formats/gguf/bit_planes.h"
#include "formats/gguf/grid.h"
#include "formats/levels.h"

// Blocks as the encoders see them, before their bits are packed.
namespace nybble::gguf {

inline constexpr std::size_t kSmallBlock = 32;
inline constexpr std::size_t kSuperBlock = 256;

struct SmallType {
  static std::size_t parts() { return 1; }
  constexpr LevelSpec spec() const {
    return {kSmallBlock, {levels}, kFloat16Numbers, has_offset ? kFloat16Numbers : Numbers{}};
  }

  std::string_view name;
  Grid levels;
  bool has_offset = false;
};

/// value = scale * level + offset.
struct SmallBlock {
  Float16 scale;
  Float16 offset;
  Codes<kSmallBlock> codes;
};

struct SuperType {
  std::size_t parts() const { return kSuperBlock / part_size; }
  constexpr LevelSpec spec() const {
    return {static_cast<Index>(part_size), {levels}, {scales}, {has_mins ? scales : Grid{}}};
  }

  std::string_view name;
  std::size_t part_size;  ///< Values in a sub-block.
  Grid levels;
  Grid scales;  ///< And mins.
  bool has_mins = false;
};

/// A float for each sub-block; zero for those that a type does not have.
using PerPart = std::array<float, 16>;

/// In sub-block j, value = d * scales[j] * level - dmin * mins[j]. Scales and mins are integers.
struct SuperScales {
  float step(std::size_t j) const { return static_cast<float>(d) * scales[j]; }
  float depth(std::size_t j) const { return static_cast<float>(dmin) * mins[j]; }

  Float16 d;
  Float16 dmin;
  PerPart scales;
  PerPart mins;
};

struct SuperBlock : SuperScales {
  Codes<kSuperBlock> codes;
};

/// The first `kCount` scales or mins, each plus `zero`.
template <std::size_t kCount>
Codes<kCount> to_codes(const PerPart& integers, int zero = 0) {
  Codes<kCount> codes;
  for (std::size_t j = 0; j < kCount; ++j) codes[j] = static_cast<int>(integers[j]) + zero;
  return codes;
}

[[noreturn]] void throw_scale_overflow(std::string_view format);

/// @throws FormatError if `scale` overflows float16.
inline Float16 narrow_scale(std::string_view format, float scale) {
  constexpr float kFirstOverflow = 65520;
  if (!(std::abs(scale) < kFirstOverflow)) throw_scale_overflow(format);
  return Float16(scale);
}

/// The first value of the largest magnitude, with its sign; +0 if all are zero, NaN if any is.
float signed_peak(std::span<const float> values);

/// Writes `code_of` each value of `x`, which is whole runs. It takes Floats and gives Ints.
template <class CodeOf>
void write_codes(std::span<const float> x, std::uint8_t* codes, const CodeOf& code_of) {
  for (std::size_t i = 0; i < x.size(); i += kRun) {
    const auto at = [&](std::size_t lane) { return code_of(load<Floats>(&x[i + lane])); };
    store(codes + i, narrow({at(0), at(4), at(8), at(12)}));
  }
}

/// Rounds `x` again, with the scales as stored. Where a step is zero, the codes stay.
void round_to_scales(const SuperType& type, std::span<const float> x, SuperBlock& block);

/// Between a block and the scalings of its parts, with a level for each value.
void read_scalings(const SmallType& type, const SmallBlock& block, Scaling* scalings);
void read_scalings(const SuperType& type, const SuperBlock& block, Scaling* scalings);
SmallBlock block_of(const SmallType& type, const Scaling* scalings, std::span<const float> levels);
SuperBlock block_of(const SuperType& type, const Scaling* scalings, std::span<const float> levels);

}  // namespace nybble::gguf
