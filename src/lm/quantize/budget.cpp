#include "lm/quantize/budget.h"

#include <algorithm>
#include <cstdint>
#include <limits>

namespace nybble {

// A knapsack, solved over the bytes beyond the smallest offers. Those are rounded up to steps, so
// each tensor may leave a step unused.
std::vector<std::size_t> best_within(std::span<const std::vector<Offer>> offers, Index budget) {
  constexpr Index kMostSteps = 1 << 16;
  const auto least = [](const std::vector<Offer>& of_tensor) {
    return std::ranges::min(of_tensor, {}, &Offer::bytes).bytes;
  };
  Index spare = budget;
  for (const std::vector<Offer>& of_tensor : offers) spare -= least(of_tensor);
  const Index step = spare / kMostSteps + 1;
  const auto cost = [&](std::size_t tensor, std::size_t offer) {
    return ceil_div(offers[tensor][offer].bytes - least(offers[tensor]), step);
  };

  // harm[s]: the least for the tensors so far, within s steps.
  std::vector<double> harm(spare / step + 1);
  std::vector taken(offers.size(), std::vector<std::uint8_t>(harm.size()));
  for (std::size_t tensor = 0; tensor < offers.size(); ++tensor) {
    std::vector next(harm.size(), std::numeric_limits<double>::infinity());
    for (std::size_t offer = 0; offer < offers[tensor].size(); ++offer) {
      const Index steps = cost(tensor, offer);
      for (Index s = steps; s < std::ssize(harm); ++s) {
        const double total = harm[s - steps] + offers[tensor][offer].harm;
        if (total >= next[s]) continue;
        next[s] = total;
        taken[tensor][s] = static_cast<std::uint8_t>(offer);
      }
    }
    harm = std::move(next);
  }

  std::vector<std::size_t> result(offers.size());
  Index left = std::ssize(harm) - 1;
  for (std::size_t tensor = offers.size(); tensor-- > 0;) {
    result[tensor] = taken[tensor][left];
    left -= cost(tensor, result[tensor]);
  }
  return result;
}

}  // namespace nybble
