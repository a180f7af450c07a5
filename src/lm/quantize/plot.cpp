#include <algorithm>

#include "core/message.h"
#include "io/chart.h"
#include "nybble/quantize_model.h"

namespace nybble {

std::string Comparison::svg() const {
  Chart chart{
      .title = model,
      .subtitle = message(is_calibrated ? "Calibrated" : "Not calibrated",
                          ". Lower is better; no format beats a filled one on both counts."),
      .x_label = "Size of the weights (MB)",
      .y_label = "KL divergence from the original (nats a token)",
      .is_logarithmic = true};
  for (const ComparedFormat& row : rows) {
    const double divergence = row.evaluation.agreement.value_or(Agreement()).kl_divergence;
    // The original itself has no place on a logarithmic axis.
    if (divergence > 0 && row.bytes > 0) {
      chart.points.push_back({static_cast<double>(row.bytes) / 1e6, divergence, row.format});
    }
  }
  for (Chart::Point& point : chart.points) {
    point.is_marked = std::ranges::none_of(chart.points, [&](const Chart::Point& other) {
      return other.x <= point.x && other.y < point.y;
    });
  }
  return to_svg(chart);
}

}  // namespace nybble
