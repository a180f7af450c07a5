#pragma once

#include <atomic>
#include <cstdint>

#include "nybble/tensor.h"

namespace nybble {

/// A source of random tensors (Philox 4x32-10). A seed and a sequence of calls fix the values,
/// whatever the thread count. Threads may share one.
class Rng {
 public:
  /// Names the values of one random tensor. It and `next_key` are private to nybble.
  struct Key {
    std::uint64_t seed;
    std::uint64_t draw;
  };

  explicit Rng(std::uint64_t seed) : seed_(seed) {}

  /// Starts again, as if new.
  void seed(std::uint64_t seed) {
    seed_ = seed;
    draws_ = 0;
  }

  Key next_key();

 private:
  std::atomic<std::uint64_t> seed_;
  std::atomic<std::uint64_t> draws_ = 0;
};

/// The source for programs that want just one. It starts from an unpredictable seed.
Rng& default_rng();

/// Uniform on [0, 1), in a real float dtype.
Tensor uniform(Rng& rng, const Shape& shape, DType dtype = DType::kFloat32, Device device = {});

/// Mean 0 and variance 1, in a float or complex dtype.
Tensor normal(Rng& rng, const Shape& shape, DType dtype = DType::kFloat32, Device device = {});

/// Integers from `low` up to, but without, `high`.
Tensor randint(Rng& rng, std::int64_t low, std::int64_t high, const Shape& shape,
               DType dtype = DType::kInt64, Device device = {});

/// True with the given probability.
Tensor bernoulli(Rng& rng, double probability, const Shape& shape, Device device = {});

/// The int64 values 0 to `count` - 1, shuffled.
Tensor permutation(Rng& rng, std::int64_t count, Device device = {});

}  // namespace nybble
