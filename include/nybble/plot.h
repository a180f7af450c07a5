#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nybble {

struct LossCurve {
  std::string name;
  std::vector<double> losses;
  /// Of each loss. The default counts from 1.
  std::vector<double> steps{};
};

/// An SVG document. Losses that are not finite are left out.
/// @throws ValueError if a curve has steps, but not one for each loss.
std::string plot_losses(std::string_view title, const std::vector<LossCurve>& curves);

}  // namespace nybble
