#include "nybble/plot.h"

#include <cmath>
#include <limits>

#include "core/message.h"
#include "io/chart.h"
#include "nybble/error.h"

namespace nybble {

std::string plot_losses(std::string_view title, const std::vector<LossCurve>& curves) {
  // Within float32's range, the arithmetic of the axes cannot overflow.
  const auto fits = [](double value) {
    return std::abs(value) <= std::numeric_limits<float>::max();
  };
  Chart chart{.title = std::string(title), .x_label = "Step", .y_label = "Loss"};
  for (const auto& [name, losses, steps] : curves) {
    if (!steps.empty() && steps.size() != losses.size()) {
      throw ValueError(message("plot_losses: got ", losses.size(), " losses and ", steps.size(),
                               " steps for '", name, "'; expected as many"));
    }
    chart.lines.push_back({name, {}});
    for (std::size_t i = 0; i < losses.size(); ++i) {
      const double step = steps.empty() ? static_cast<double>(i + 1) : steps[i];
      if (!fits(step) || !fits(losses[i])) continue;
      chart.lines.back().points.emplace_back(static_cast<float>(step),
                                             static_cast<float>(losses[i]));
    }
  }
  return to_svg(chart);
}

}  // namespace nybble
