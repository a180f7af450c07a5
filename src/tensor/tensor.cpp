#include "nybble/tensor.h"

#include <cstring>

#include "backends/backend.h"
#include "core/message.h"
#include "tensor/launch.h"
#include "tensor/tensor_impl.h"

namespace nybble {
namespace {

std::shared_ptr<const Quantized> allocate_parts(std::string_view op, const Encoding& encoding,
                                                const Shape& shape, Backend& backend,
                                                Capture* capture) {
  const auto allocate = [&](const Shape& part, DType dtype) {
    return allocate_array(op, {part, dtype}, backend, capture);
  };
  auto parts = std::make_shared<Quantized>(Quantized{encoding});
  if (encoding.has_elements())
    parts->scales = allocate(encoding.scale_shape(shape), encoding.scale_dtype());
  if (encoding.has_zero_points)
    parts->zero_points = allocate(encoding.scale_shape(shape), DType::kFloat32);
  if (encoding.tensor_scale != TensorScale::kNone)
    parts->tensor_scale = allocate({1}, DType::kFloat32);
  return parts;
}

void check_strides(const Shape& shape, const Strides& strides, DType dtype) {
  bool valid = strides.size() == shape.size();
  Index reach = 0;
  for (Index axis = 0; valid && axis < shape.size(); ++axis) {
    Index span = 0;
    valid = !__builtin_mul_overflow(strides[axis], shape[axis] * itemsize(dtype), &span) &&
            span != INT64_MIN && !__builtin_add_overflow(reach, std::abs(span), &reach);
  }
  if (!valid) {
    throw ShapeError(message("from_memory: got strides ", strides, " for shape ", shape,
                             "; expected one for each axis, within the address space"));
  }
}

}  // namespace

Array allocate_array(std::string_view op, const TensorSpec& spec, Backend& backend,
                     Capture* capture) {
  check_shape(op, spec.shape);
  if (!backend.holds(spec.dtype)) {
    throw DeviceError(message(op, ": ", backend.name(), " has no ", spec.dtype,
                              "; use float32, or keep the tensor on the cpu"));
  }
  if (spec.encoding != nullptr) backend.require_decoder(op, *spec.encoding->format);
  Array array{.shape = spec.shape,
              .strides = row_major_strides(spec.shape),
              .dtype = spec.dtype,
              .packed = spec.packed};
  if (spec.encoding != nullptr)
    array.quantized = allocate_parts(op, *spec.encoding, spec.shape, backend, capture);
  if (spec.like != nullptr) array.quantized = spec.like->quantized;
  array.buffer = allocate_buffer(backend, backend.stored_bytes(array), capture);
  return array;
}

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

Tensor wrap(Array array) { return Tensor(std::make_shared<TensorImpl>(std::move(array))); }

TensorImpl& Tensor::impl() const {
  if (!impl_) throw ValueError("the tensor is undefined: it was never assigned, or was moved from");
  return *impl_;
}

const Shape& Tensor::shape() const { return impl().array.shape; }
Index Tensor::shape(Index axis) const { return shape()[normalize_axis("shape", axis, ndim())]; }
const Strides& Tensor::strides() const { return impl().array.strides; }
Index Tensor::size() const { return impl().array.size(); }
DType Tensor::dtype() const { return impl().array.dtype; }
Device Tensor::device() const { return Device(*impl().array.buffer->backend); }
bool Tensor::is_contiguous() const { return is_row_major(shape(), strides()); }
bool Tensor::is_packed() const { return impl().array.packed; }

Index Tensor::nbytes() const {
  Index bytes = 0;
  for_each_part(impl().array,
                [&](const Array& part) { bytes += part.buffer->backend->stored_bytes(part); });
  return bytes;
}

std::optional<Format> Tensor::format() const {
  const Encoding* encoding = impl().array.encoding();
  return encoding != nullptr ? std::optional(Format(*encoding->format)) : std::nullopt;
}

const void* Tensor::data() const {
  const Array& array = impl().array;
  if (!array.is_plain()) {
    throw FormatError("data: the tensor is quantized or packed; dequantize it, or read its codes");
  }
  if (array.buffer->backend != &cpu_backend()) {
    throw DeviceError(message("data: the tensor is on ", device(), "; move it to the cpu first"));
  }
  await_values("data", array);
  return array.data();
}

const void* Tensor::device_address() const {
  const Array& array = impl().array;
  if (!array.is_plain()) {
    throw FormatError(
        "device_address: the tensor is quantized or packed; dequantize it, or take its codes");
  }
  await_values("device_address", array);
  synchronize(device());
  return array.buffer->backend->address(*array.buffer) + array.offset;
}

const void* Tensor::contiguous_data(DType dtype) const {
  if (dtype != this->dtype()) {
    throw DTypeError(
        message("as_span: the tensor is ", this->dtype(), ", not ", dtype, "; cast it first"));
  }
  if (!is_contiguous()) {
    throw ShapeError(message("as_span: shape ", shape(), " with strides ", strides(),
                             " is not row-major; copy it first"));
  }
  return data();
}

bool Tensor::is_writable() const {
  const Array& array = impl().array;
  for (Index axis = 0; axis < array.ndim(); ++axis) {
    if (array.strides[axis] == 0 && array.shape[axis] > 1 && array.size() > 0) return false;
  }
  bool writable = !array.packed && !(array.quantized && array.quantized->is_entangled);
  for_each_part(array, [&](const Array& part) { writable = writable && !part.buffer->read_only; });
  return writable;
}

Tensor from_memory(void* pointer, DType dtype, const Shape& shape, MemoryOptions options) {
  // First, so that the deleter runs if a check fails.
  std::shared_ptr<Buffer> buffer =
      options.device.backend().borrow(pointer, std::move(options.deleter));
  buffer->read_only = options.read_only;
  buffer->file_backed = options.file_backed && options.read_only && options.device == Device();

  check_shape("from_memory", shape);
  if (!options.device.holds(dtype)) {
    throw DeviceError(message("from_memory: ", options.device, " has no ", dtype));
  }
  const Strides strides = options.strides.value_or(row_major_strides(shape));
  check_strides(shape, strides, dtype);
  const Index alignment = itemsize(dtype) / (is_complex(dtype) ? 2 : 1);
  if (element_count(shape) > 0 &&
      (pointer == nullptr || reinterpret_cast<std::uintptr_t>(pointer) % alignment != 0)) {
    throw ValueError(message("from_memory: got address ", pointer, "; ", dtype,
                             " needs a non-null multiple of ", alignment));
  }
  return wrap({.buffer = std::move(buffer), .shape = shape, .strides = strides, .dtype = dtype});
}

Tensor from_bytes(const void* source, Index count, DType dtype, const Shape& shape, Device device) {
  check_shape("tensor", shape);
  if (count != element_count(shape)) {
    throw ShapeError(message("tensor: got ", count, " values for shape ", shape, "; expected ",
                             element_count(shape)));
  }
  if (source == nullptr && count > 0)
    throw ValueError(message("tensor: got a null address for ", count, " values"));
  Array array = allocate_array("tensor", {shape, dtype}, cpu_backend());
  if (count > 0)
    std::memcpy(array.data(), source, static_cast<std::size_t>(count * itemsize(dtype)));
  return wrap(std::move(array)).to(device);
}

}  // namespace nybble
