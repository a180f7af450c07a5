#pragma once

#include "nybble/nybble.h"
#include "support/data.h"

// The data of the rows on compressed weights in tests/conformance/README.md.
namespace nybble::testing {

/// ((batch * b + row * i + column * k) % period + shift) / divisor, at [b, i, k] of `shape`.
struct Pattern {
  Index batch, row, column, period, shift, divisor;

  Tensor operator()(const Shape& shape, DType dtype) const {
    const auto steps = [&](Index from_last, Index step) {
      const Index size = from_last < shape.size() ? shape[shape.size() - 1 - from_last] : 1;
      Shape alone = Shape::filled(from_last + 1, 1);
      alone[0] = size;
      return tabulate(alone, [&](Index i) { return i * step % period; });
    };
    const Tensor total = steps(2, batch) + steps(1, row) + steps(0, column);
    return reshape((remainder(total, period) + shift) / divisor, shape).cast(dtype);
  }
};

inline constexpr Pattern kP1Input{0, 17, 13, 23, 1, 512};
inline constexpr Pattern kP1Weight{0, 19, 7, 29, 1, 512};
inline constexpr Pattern kP1Bias{0, 0, 5, 17, -8, 256};
inline constexpr Pattern kP2Input{11, 17, 13, 41, -20, 256};
inline constexpr Pattern kP2Weight{7, 19, 5, 43, -21, 256};
inline constexpr Pattern kP2Bias{0, 3, 5, 23, -11, 256};

/// ((step * n) % period + shift) / divisor at flat index n.
inline Tensor flat_pattern(const Shape& shape, DType dtype, Index step, Index period, Index shift,
                           Index divisor) {
  return Pattern{0, step * shape[1], step, period, shift, divisor}(shape, dtype);
}

/// An int8 tensor's values, from its codes and scales by ordinary arithmetic on the host.
inline Tensor int8_values(const Tensor& q) {
  const Tensor bytes = q.codes().to(Device()).cast(DType::kFloat32);
  return where(bytes > 127, bytes - 256, bytes) * expand_dims(q.scales()->to(Device()), -1);
}

}  // namespace nybble::testing
