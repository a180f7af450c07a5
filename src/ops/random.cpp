// Random tensors are made on the host, so a seed gives the same values on every device.

#include "nybble/random.h"

#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "backends/backend.h"
#include "core/parallel.h"
#include "core/philox.h"
#include "nybble/autodiff.h"
#include "ops/elementwise.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

using Bits = std::array<std::uint64_t, 2>;

// A tensor of `T` whose element i is `make` of the i-th random bits.
template <class T, class Make>
Tensor generate(std::string_view op, Rng& rng, const Shape& shape, const Make& make) {
  Array array = allocate_array(op, {shape, dtype_of<T>()}, cpu_backend());
  const Rng::Key key = rng.next_key();
  constexpr Index kCost = 16;
  parallel_ranges(array.size(), kCost, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i)
      array.data<T>()[i] = static_cast<T>(make(philox(key.seed, i, key.draw)));
  });
  return wrap(std::move(array));
}

// A multiple of 2^-digits below 1.
double fraction(std::uint64_t bits, unsigned digits = 53) {
  return static_cast<double>(bits >> (64 - digits)) /
         static_cast<double>(std::uint64_t{1} << digits);
}

// Two independent normal values, by Box and Muller's method.
std::complex<double> normal_pair(const Bits& bits) {
  return std::polar(std::sqrt(-2 * std::log(1 - fraction(bits[0]))),
                    2 * std::numbers::pi * fraction(bits[1]));
}

// From 128 bits, so the bias is below 2^-64.
std::uint64_t below(std::uint64_t count, const Bits& bits) {
  return static_cast<std::uint64_t>((__uint128_t{bits[1]} << 64U | bits[0]) % count);
}

Tensor deliver(const Tensor& values, DType dtype, Device device) {
  const NoGrad constant;
  return values.cast(dtype).to(device);
}

}  // namespace

Rng::Key Rng::next_key() {
  return Watch::draw([this] { return Key{seed_, draws_++}; });
}

Rng& default_rng() {
  static Rng rng(std::uint64_t{std::random_device{}()} << 32U | std::random_device{}());
  return rng;
}

Tensor uniform(Rng& rng, const Shape& shape, DType dtype, Device device) {
  require_floating("uniform", "dtype", dtype);
  if (dtype == DType::kFloat64) {
    return generate<double>("uniform", rng, shape,
                            [](const Bits& bits) { return fraction(bits[0]); })
        .to(device);
  }
  // No more digits than the dtype holds, or rounding would reach 1.
  const unsigned digits = dtype == DType::kFloat32 ? 24 : dtype == DType::kFloat16 ? 11 : 8;
  return deliver(generate<float>("uniform", rng, shape,
                                 [digits](const Bits& bits) { return fraction(bits[0], digits); }),
                 dtype, device);
}

Tensor normal(Rng& rng, const Shape& shape, DType dtype, Device device) {
  if (is_complex(dtype)) {
    const auto make = [](const Bits& bits) { return normal_pair(bits) / std::numbers::sqrt2; };
    return deliver(generate<std::complex<double>>("normal", rng, shape, make), dtype, device);
  }
  require_floating("normal", "dtype", dtype);
  const auto make = [](const Bits& bits) { return normal_pair(bits).real(); };
  return deliver(dtype == DType::kFloat64 ? generate<double>("normal", rng, shape, make)
                                          : generate<float>("normal", rng, shape, make),
                 dtype, device);
}

Tensor randint(Rng& rng, Index low, Index high, const Shape& shape, DType dtype, Device device) {
  require_integer("randint", "dtype", dtype);
  if (low >= high || !holds(dtype, low) || !holds(dtype, high - 1)) {
    throw ValueError(message("randint: got ", low, " up to ", high, "; expected a range of ", dtype,
                             " that is not empty"));
  }
  const auto first = static_cast<std::uint64_t>(low);
  const auto make = [first, count = high - first](const Bits& bits) {
    return first + below(count, bits);
  };
  return deliver(generate<Index>("randint", rng, shape, make), dtype, device);
}

Tensor bernoulli(Rng& rng, double probability, const Shape& shape, Device device) {
  if (std::isnan(probability) || probability < 0 || probability > 1) {
    throw ValueError(message("bernoulli: the probability is ", probability, "; expected 0 to 1"));
  }
  return generate<bool>("bernoulli", rng, shape,
                        [probability](const Bits& bits) { return fraction(bits[0]) < probability; })
      .to(device);
}

Tensor permutation(Rng& rng, Index count, Device device) {
  Array array = allocate_array("permutation", {{count}, DType::kInt64}, cpu_backend());
  const Rng::Key key = rng.next_key();
  auto* values = array.data<Index>();
  std::iota(values, values + count, 0);
  for (Index i = 1; i < count; ++i)
    std::swap(values[i], values[below(i + 1, philox(key.seed, i, key.draw))]);
  return wrap(std::move(array)).to(device);
}

}  // namespace nybble
