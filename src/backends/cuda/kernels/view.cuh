#pragma once

#include "backends/cuda/kernels/launch.cuh"
#include "backends/device_arrays.h"
#include "backends/scalars.h"

// Plain arrays as kernels see them. The dtype is a value, on which every thread branches alike, so
// a kernel is compiled only for the types that it computes in: float, double and Index.
namespace nybble::cuda {

/// Calls `body(T{})` with the type that `dtype` is computed in.
template <class Body>
void visit_number(DType dtype, const Body& body) {
  if (dtype == DType::kFloat64) {
    body(double{});
  } else if (is_floating(dtype)) {
    body(float{});
  } else {
    body(Index{});
  }
}

class Pointer {
 public:
  Pointer() = default;
  explicit Pointer(const Array& array) : data_(device_data(array)), dtype_(array.dtype) {}

  __device__ bool is_null() const { return data_ == nullptr; }
  __device__ DType dtype() const { return dtype_; }
  template <class T>
  __device__ T* as() const {
    return reinterpret_cast<T*>(data_);
  }

  /// `T` is a float if, and only if, the dtype is.
  template <class T>
  __device__ T get(Index at) const {
    if constexpr (std::floating_point<T>) {
      if (dtype_ == DType::kFloat32) return as<float>()[at];
      if (dtype_ == DType::kFloat16) return widen(as<Float16>()[at]);
      if (dtype_ == DType::kBFloat16) return static_cast<float>(as<BFloat16>()[at]);
      return static_cast<T>(as<double>()[at]);
    } else {
      if (dtype_ == DType::kInt32) return as<std::int32_t>()[at];
      if (dtype_ == DType::kInt64) return as<Index>()[at];
      if (dtype_ == DType::kInt16) return as<std::int16_t>()[at];
      if (dtype_ == DType::kInt8) return as<std::int8_t>()[at];
      // A bool from a file or a caller may be any byte.
      const std::uint8_t byte = as<std::uint8_t>()[at];
      return dtype_ == DType::kBool && byte != 0 ? 1 : byte;
    }
  }

  /// Likewise. Integers wrap around.
  template <class T>
  __device__ void set(Index at, T value) const {
    if constexpr (std::floating_point<T>) {
      set_rounded(at, value);
    } else if (dtype_ == DType::kInt32) {
      as<std::int32_t>()[at] = static_cast<std::int32_t>(value);
    } else if (dtype_ == DType::kInt64) {
      as<Index>()[at] = value;
    } else if (dtype_ == DType::kInt16) {
      as<std::int16_t>()[at] = static_cast<std::int16_t>(value);
    } else {
      as<std::uint8_t>()[at] =
          static_cast<std::uint8_t>(dtype_ == DType::kBool ? value != 0 : value);
    }
  }

  /// Rounds any number, once, to a float dtype.
  template <class T>
  __device__ void set_rounded(Index at, T value) const {
    if (dtype_ == DType::kFloat32) {
      as<float>()[at] = static_cast<float>(value);
    } else if (dtype_ == DType::kFloat64) {
      as<double>()[at] = static_cast<double>(value);
    } else if constexpr (!std::is_same_v<T, float>) {
      set_half(at, round_to_odd(value));
    } else {
      set_half(at, value);
    }
  }

 private:
  __device__ void set_half(Index at, float value) const {
    as<std::uint16_t>()[at] =
        dtype_ == DType::kFloat16 ? to_float16(value).bits : BFloat16(value).bits;
  }

  std::byte* data_ = nullptr;
  DType dtype_ = DType::kFloat32;
};

/// Turns a row-major position among some axes into an offset in elements.
class Layout {
 public:
  static constexpr int kMostAxes = 16;

  Layout() = default;
  /// Over axes [first, end).
  /// @throws DeviceError if more than kMostAxes are left once neighbours are merged.
  Layout(const Shape& shape, const Strides& strides, Index first, Index end) {
    for (Index axis = end - 1; axis >= first; --axis) {
      if (shape[axis] == 1) continue;
      if (rank_ > 0 && strides[axis] == strides_[rank_ - 1] * sizes_[rank_ - 1]) {
        sizes_[rank_ - 1] *= shape[axis];
        continue;
      }
      if (rank_ == kMostAxes) {
        throw DeviceError(message("cuda: shape ", shape, " with strides ", strides, " has over ",
                                  kMostAxes, " separate axes; rearrange it on the cpu"));
      }
      sizes_[rank_] = shape[axis];
      strides_[rank_++] = strides[axis];
    }
  }
  Layout(const Array& array, Index first, Index end)
      : Layout(array.shape, array.strides, first, end) {}

  __device__ Index operator[](Index position) const {
    Index offset = 0;
    int axis = 0;
#pragma unroll 1
    for (; axis + 1 < rank_; ++axis) {
      const Index rest = position / sizes_[axis];
      offset += (position - rest * sizes_[axis]) * strides_[axis];
      position = rest;
    }
    return offset + position * strides_[axis];
  }

 private:
  int rank_ = 0;
  Index sizes_[kMostAxes] = {};  // The fastest axis first.
  Index strides_[kMostAxes] = {};
};

/// An array's elements in row-major order.
struct View {
  /// Broadcast to `shape`.
  View(const Array& array, const Shape& shape)
      : values(array),
        layout(shape, broadcast_strides(array.shape, array.strides, shape), 0, shape.size()) {}
  explicit View(const Array& array) : values(array), layout(array, 0, array.ndim()) {}

  template <class T>
  __device__ T get(Index i) const {
    return values.get<T>(layout[i]);
  }
  template <class T>
  __device__ void set(Index i, T value) const {
    values.set(layout[i], value);
  }

  Pointer values;
  Layout layout;
};

/// Broadcasts and converts plain `x` into `y`. Both may be strided.
/// @throws ValueError for a float that the integers of `y` do not hold.
void copy(const Array& x, const Array& y);

/// Plain `x` as a contiguous array of `dtype`: itself if it is one.
Array dense(const Array& x, DType dtype);

}  // namespace nybble::cuda
