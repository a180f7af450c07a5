#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "core/integers.h"
#include "nybble/recipe.h"

namespace nybble::nn {

/// In the order of the rows of a layer's `scaling`.
enum class Role : std::uint8_t { kInput, kWeight, kGradient };

struct Recipe::Impl {
  /// How one operand is rounded: to bfloat16, if it has no format.
  struct Rounding {
    std::optional<Format> format;
    QuantizeOptions options{};
    bool transforms_columns = false;
  };

  const Rounding& of(Role role) const { return roundings.at(static_cast<std::size_t>(role)); }

  std::string name;
  std::array<Rounding, 3> roundings{};
  bool rounds_only_weights = false;
  std::optional<DelayedScalingOptions> delayed{};
  bool reduce_amax = false;
};

/// That of the innermost Autocast, if any.
std::shared_ptr<const Recipe::Impl> recipe_in_force();

}  // namespace nybble::nn
