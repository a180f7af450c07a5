#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "nybble/device.h"
#include "nybble/dtype.h"
#include "nybble/error.h"
#include "nybble/format.h"
#include "nybble/shape.h"

namespace nybble {

class Subscript;
struct TensorImpl;

/// An n-dimensional array, plain or quantized: a cheap handle on shared storage.
///
/// Copies of a handle are the same tensor, and views share storage. Any number of threads may
/// read a tensor at once.
class Tensor {
 public:
  /// No tensor. Only `defined` and assignment work on it; all else raises ValueError.
  Tensor() = default;
  explicit Tensor(std::shared_ptr<TensorImpl> impl) : impl_(std::move(impl)) {}
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  /// Points this handle at another tensor. `x[i] = y` would write nothing, so it does not compile:
  /// use `assign`.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;

  bool defined() const { return impl_ != nullptr; }

  const Shape& shape() const;
  /// The size of one axis. Negative axes count from the last.
  std::int64_t shape(std::int64_t axis) const;
  const Strides& strides() const;
  std::int64_t ndim() const { return shape().size(); }
  /// The number of elements.
  std::int64_t size() const;
  /// The dtype of the values. For a quantized tensor, the one that it dequantizes to.
  DType dtype() const;
  Device device() const;
  /// Bytes that the values take as stored: for a quantized tensor, all of its parts.
  std::int64_t nbytes() const;
  /// Whether the elements lie in row-major order without gaps.
  bool is_contiguous() const;

  /// NumPy's indexing, as in `x[0]` and `x[{kEllipsis, Slice{1, 5}}]`. See nybble/ops/indexing.h.
  Tensor operator[](const Subscript& subscript) const;
  Tensor operator[](std::initializer_list<Subscript> subscripts) const;
  Tensor operator[](const std::vector<Subscript>& subscripts) const;

  /// The format of a quantized tensor.
  std::optional<Format> format() const;
  /// Whether `pack` has laid this tensor out for fast products.
  bool is_packed() const;

  // The parts of a quantized tensor. Each throws FormatError for a plain one.

  /// The codes as uint8, in the layout of the format's origin. FP6 shows one code a byte. For GGUF
  /// types and palettes, the whole blob.
  Tensor codes() const;
  /// One for each block, row-major, or nothing where the format keeps them among the codes.
  std::optional<Tensor> scales() const;
  /// One value that multiplies every scale, if there is one. Rounded, if it is stored as an `amax`
  /// or a `tensor_divisor`.
  std::optional<Tensor> tensor_scale() const;
  /// Each of these is there only if the tensor stores it. See FromCodesOptions.
  std::optional<Tensor> tensor_divisor() const;
  std::optional<Tensor> amax() const;
  std::optional<Tensor> zero_points() const;
  /// The second copy, if one was asked for: the transpose, quantized from the original values. Its
  /// shape is [K, M], or under a single scale this one's with the last axis first.
  std::optional<Tensor> columnwise() const;
  BlockShape block() const;
  /// The type of the codes; nothing for GGUF types and palettes.
  std::optional<Element> element() const;

  /// The exact values of the codes, in `dtype` or else the tensor's own.
  Tensor dequantize(std::optional<DType> dtype = {}) const;

  /// Converts to `dtype`, rounding, truncating toward zero or dropping the imaginary part.
  /// @throws ValueError if a float that is not finite or not in range becomes an integer.
  Tensor cast(DType dtype) const;
  /// Converts to `dtype` only where NumPy's safe casting would.
  /// @throws DTypeError elsewhere.
  Tensor convert(DType dtype) const;
  /// The same values and format, row-major, in new storage.
  Tensor copy() const;
  /// This tensor on `device`: itself, if it is there already.
  Tensor to(Device device) const;

  /// The values in row-major order, converted to `T`.
  template <class T>
  std::vector<T> to_vector() const {
    if constexpr (std::is_same_v<T, bool>) {
      const auto bytes = cast(DType::kBool).to_vector<std::uint8_t>();
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<T> values(static_cast<std::size_t>(size()));
      read(dtype_of<T>(), values.data(), size());
      return values;
    }
  }

  /// The only value, converted to `T`.
  /// @throws ShapeError unless the tensor has exactly one element.
  template <class T>
  T item() const {
    T value{};
    read(dtype_of<T>(), &value, 1);
    return value;
  }

  /// The address of the first element of a plain CPU tensor; `strides` gives the others.
  /// @throws FormatError if it is quantized or packed; DeviceError if it is not on the CPU.
  const void* data() const;

  /// The same in the memory of the tensor's own device, for other libraries' kernels. It waits
  /// until the device has finished its work.
  /// @throws FormatError if it is quantized or packed; DeviceError on webgpu, which has no
  /// addresses.
  const void* device_address() const;

  /// The elements where they lie, for as long as the tensor lives.
  /// @throws ShapeError unless they are contiguous; DTypeError unless they are of type `T`.
  template <class T>
  std::span<const T> as_span() const {
    return {static_cast<const T*>(contiguous_data(dtype_of<T>())),
            static_cast<std::size_t>(size())};
  }

  /// Whether in-place operations may write to this tensor.
  bool is_writable() const;

  /// Whether operations on this tensor are recorded: it is a variable, or a recorded result.
  bool requires_grad() const;
  /// Makes this tensor a variable, or an untracked tensor again.
  /// @throws ContextError for a recorded result; DTypeError unless it is float or complex.
  void set_requires_grad(bool tracked) const;
  /// An untracked view of the same values.
  Tensor detach() const;

  /// Adds to the `grad` of every variable that this tensor depends on, then frees the values that
  /// were saved for it, unless `retain_graph`. Without a `cotangent` the tensor must have one real
  /// element. If it raises, no gradient has changed.
  void backward(const std::optional<Tensor>& cotangent = {}, bool retain_graph = false) const;
  /// What `backward` has accumulated in a variable, if anything.
  std::optional<Tensor> grad() const;
  /// Replaces that gradient, or clears it.
  void set_grad(const std::optional<Tensor>& gradient) const;

  /// The implementation, which is private to the library.
  TensorImpl& impl() const;

 private:
  const void* contiguous_data(DType dtype) const;
  void read(DType dtype, void* destination, std::int64_t count) const;

  std::shared_ptr<TensorImpl> impl_;
};

/// Describes memory that `from_memory` wraps.
struct MemoryOptions {
  /// In elements. The default is row-major.
  std::optional<Strides> strides;
  /// Called once, when the last tensor on the memory is gone, or if `from_memory` throws.
  std::function<void()> deleter;
  /// Makes in-place operations on the tensor raise.
  bool read_only = false;
  /// Says that the memory maps a file, so `pack` and `quantize` may release pages they have read.
  bool file_backed = false;
  /// Whose memory it is. On CUDA, operations see what was queued before them on the default stream.
  Device device;
};

/// Wraps the caller's memory without a copy. `pointer` must be aligned for `dtype`.
Tensor from_memory(void* pointer, DType dtype, const Shape& shape, MemoryOptions options = {});

/// Wraps the caller's CPU memory without a copy. Const memory gives a read-only tensor.
template <class T>
Tensor from_memory(T* pointer, const Shape& shape, std::optional<Strides> strides = {},
                   std::function<void()> deleter = {}) {
  using Value = std::remove_const_t<T>;
  return from_memory(const_cast<Value*>(pointer), dtype_of<Value>(), shape,
                     {std::move(strides), std::move(deleter), std::is_const_v<T>});
}

/// Copies `count` row-major elements of `dtype`, at any alignment, into a new tensor.
/// @throws ShapeError unless `shape` has `count` elements.
Tensor from_bytes(const void* source, std::int64_t count, DType dtype, const Shape& shape,
                  Device device = {});

/// Copies row-major `values` into a new tensor, which is a vector unless `shape` is given.
template <class T>
Tensor tensor(std::span<const T> values, const std::optional<Shape>& shape = {}) {
  const std::int64_t count = std::ssize(values);
  return from_bytes(values.data(), count, dtype_of<T>(), shape.value_or(Shape{count}));
}
template <class T>
Tensor tensor(const std::vector<T>& values, const std::optional<Shape>& shape = {}) {
  return tensor(std::span<const T>(values), shape);
}
template <class T>
Tensor tensor(std::initializer_list<T> values, const std::optional<Shape>& shape = {}) {
  return tensor(std::span<const T>(values.begin(), values.size()), shape);
}

/// Prints the values, shortened if there are many, then the dtype and the format.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace nybble
