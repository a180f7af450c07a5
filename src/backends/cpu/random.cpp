#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

#include "backends/cpu/run.h"
#include "core/parallel.h"
#include "core/philox.h"

namespace nybble::cpu {
namespace {

using primitive::Random;

// Sets element i of `y` to `make` of the i-th random bits.
template <class T, class Make>
void fill(const Random& params, const Array& y, const Make& make) {
  constexpr Index kCost = 16;
  parallel_ranges(y.size(), kCost, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i)
      y.data<T>()[i] = static_cast<T>(make(philox(params.seed, i, params.draw)));
  });
}

template <class Make>
void fill_real(const Random& params, const Array& y, const Make& make) {
  y.dtype == DType::kFloat64 ? fill<double>(params, y, make) : fill<float>(params, y, make);
}

// Two independent normal values, by Box and Muller's method.
std::complex<double> normal_pair(const RandomBits& bits) {
  return std::polar(std::sqrt(-2 * std::log(1 - random_fraction(bits[0]))),
                    2 * std::numbers::pi * random_fraction(bits[1]));
}

void shuffle(const Random& params, const Array& y) {
  auto* values = y.data<Index>();
  const Index count = y.size();
  std::iota(values, values + count, 0);
  for (Index i = 1; i < count; ++i)
    std::swap(values[i], values[random_below(i + 1, philox(params.seed, i, params.draw))]);
}

}  // namespace

void run(const Random& params, Arrays /*in*/, Arrays out) {
  const Array& y = *out[0];
  const auto first = static_cast<std::uint64_t>(params.low);
  const std::uint64_t count = params.high - first;
  switch (params.kind) {
    case Random::Kind::kUniform:
      fill_real(params, y,
                [&](const RandomBits& bits) { return random_fraction(bits[0], params.digits); });
      break;
    case Random::Kind::kNormal:
      if (is_complex(y.dtype)) {
        fill<std::complex<double>>(params, y, [](const RandomBits& bits) {
          return normal_pair(bits) / std::numbers::sqrt2;
        });
      } else {
        fill_real(params, y, [](const RandomBits& bits) { return normal_pair(bits).real(); });
      }
      break;
    case Random::Kind::kIntegers:
      fill<Index>(params, y,
                  [&](const RandomBits& bits) { return first + random_below(count, bits); });
      break;
    case Random::Kind::kBernoulli:
      fill<bool>(params, y, [&](const RandomBits& bits) {
        return random_fraction(bits[0]) < params.probability;
      });
      break;
    case Random::Kind::kPermutation:
      shuffle(params, y);
      break;
  }
}

}  // namespace nybble::cpu
