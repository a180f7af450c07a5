#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/integers.h"
#include "core/message.h"
#include "nybble/optim.h"

namespace nybble::optim {
namespace {

// `height` goes from 1 to 0 as its argument goes from 0 to 1.
Schedule shaped(double peak, Index steps, Index warmup, double floor, double (*height)(double)) {
  if (!std::isfinite(peak + floor) || peak < 0 || floor < 0 || steps < 0 || warmup < 0) {
    throw ValueError(message("got a learning rate of ", peak, ", a floor of ", floor, ", ", steps,
                             " steps and a warmup of ", warmup, "; expected each to be 0 or more"));
  }
  return [=](Index step) {
    const auto ratio = [](Index a, Index b) {
      return static_cast<double>(a) / static_cast<double>(b);
    };
    if (step < warmup)
      return peak * ratio(std::max<Index>(step, -1) + 1, std::max<Index>(warmup, 1));
    const double gone = step >= steps ? 1 : ratio(step - warmup, steps - warmup);
    return std::lerp(floor, peak, height(gone));
  };
}

}  // namespace

Schedule constant_schedule(double peak, Index warmup) {
  return shaped(peak, 0, warmup, 0, [](double /*gone*/) { return 1.0; });
}

Schedule linear_schedule(double peak, Index steps, Index warmup, double floor) {
  return shaped(peak, steps, warmup, floor, [](double gone) { return 1 - gone; });
}

Schedule cosine_schedule(double peak, Index steps, Index warmup, double floor) {
  return shaped(peak, steps, warmup, floor,
                [](double gone) { return (1 + std::cos(std::numbers::pi * gone)) / 2; });
}

}  // namespace nybble::optim
