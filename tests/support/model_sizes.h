#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/reference.h"
#include "support/targets.h"

namespace nybble::testing {

/// Each device once. The CPU's other instruction sets share the loop nest of its best.
inline std::vector<Target> best_targets() {
  std::vector<Target> targets = available_targets();
  std::erase_if(targets, [best = targets.back().isa](const Target& x) { return x.isa != best; });
  return targets;
}

struct GemmSize {
  Index m, n, k;
};

/// Checks `linear` on the float16 pattern P1, with and without bias, at the rows and columns that
/// G-15 names. A software driver gets many rows at a smaller N and K.
inline void expect_model_size(const GemmSize& size) {
  const GemmSize reduced{size.m, std::min<Index>(size.n, 96),
                         std::min<Index>(size.k, size.m > 1024 ? 32 : 256)};
  const auto [m, n, k] = size.m == 1 ? size : full_or(size, reduced);
  SCOPED_TRACE(Shape({m, n, k}));
  // The pattern repeats, so it is quicker to copy its rows than to compute them.
  const auto pattern = [depth = k](Index rows, Index by_row, Index by_k, Index period) {
    const auto value = [=](Index i) {
      return static_cast<double>((by_row * (i / depth) + by_k * (i % depth)) % period + 1) / 512;
    };
    return embedding(tabulate({period, depth}, value, DType::kFloat16),
                     tabulate({rows}, [=](Index i) { return i % period; }, DType::kInt64));
  };
  const Tensor a = pattern(m, 17, 13, 23);
  const Tensor w = pattern(n, 19, 7, 29);
  const Tensor bias = tabulate(
      {n}, [](Index j) { return static_cast<double>(5 * j % 17 - 8) / 256; }, DType::kFloat16);

  const auto in_range = [](std::vector<Index> places, Index count) {
    std::erase_if(places, [count](Index place) { return place >= count; });
    return tensor(places).to(target_device());
  };
  const Tensor rows = in_range({0, 1, 127, 128, 32767, 32768, m / 2, m - 1}, m);
  const Tensor columns = in_range({0, 1, 63, 64, n / 2, n - 1}, n);
  for (const bool has_bias : {false, true}) {
    const Tensor y = linear(a, w, {has_bias ? std::optional(bias) : std::nullopt});
    const Tensor got = take(take(y, rows, 0), columns, 1);
    const Tensor want =
        reference::linear(take(a, rows, 0), take(w, columns, 0),
                          {has_bias ? std::optional(take(bias, columns, 0)) : std::nullopt});
    EXPECT_TRUE(within_abs(got, want, 0.2));
    EXPECT_TRUE(tight(got, want));
  }
}

}  // namespace nybble::testing
