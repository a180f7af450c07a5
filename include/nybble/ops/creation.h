#pragma once

#include <cstdint>
#include <optional>

#include "nybble/operand.h"

namespace nybble {

/// `value` everywhere, in `dtype` or else the value's own.
/// @throws ValueError if an integer dtype cannot hold it.
Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype = {}, Device device = {});
Tensor zeros(const Shape& shape, DType dtype = DType::kFloat32, Device device = {});
Tensor ones(const Shape& shape, DType dtype = DType::kFloat32, Device device = {});

/// Plain tensors with the shape, dtype and device of `x`.
Tensor full_like(const Tensor& x, Scalar value);
Tensor zeros_like(const Tensor& x);
Tensor ones_like(const Tensor& x);

/// start, start + step, ... while short of `stop`. int64 if all three are integers, and float32
/// if not.
Tensor arange(Scalar start, Scalar stop, Scalar step = 1, std::optional<DType> dtype = {},
              Device device = {});
Tensor arange(Scalar stop);

/// `count` evenly spaced values, from `start` to `stop` inclusive.
Tensor linspace(double start, double stop, std::int64_t count, DType dtype = DType::kFloat32,
                Device device = {});

/// A matrix with ones on one diagonal: the main one, or `offset` above it.
Tensor eye(std::int64_t rows, std::optional<std::int64_t> columns = {}, std::int64_t offset = 0,
           DType dtype = DType::kFloat32, Device device = {});

}  // namespace nybble
