#include "backends/device_arrays.h"

#include <array>
#include <utility>

#include "backends/queue.h"

namespace nybble {
namespace {

void apply(Backend& backend, const Primitive& primitive, const Array& x, const Array& y) {
  backend.run(primitive, std::array{&x}, std::array{&y});
}

// `array` with fresh, contiguous and unpacked parts on the CPU.
Array allocate_on_host(const Array& array) {
  return with_changed_parts(array, [&](Array& part) {
    part.packed = false;
    part.buffer = cpu_backend().allocate(part.bytes());
    part.offset = 0;
    part.strides = row_major_strides(part.shape);
  });
}

void transfer_parts(Backend& device, const Array& from, const Array& to) {
  std::vector<Array> sources;
  for_each_part(from, [&](const Array& part) { sources.push_back(bytes_of(part)); });
  auto source = sources.begin();
  for_each_part(to, [&](const Array& part) {
    if (source == sources.end()) return;
    if (source->size() > 0) apply(device, primitive::Transfer{}, *source, bytes_of(part));
    ++source;
  });
}

}  // namespace

Array scratch(const Array& beside, const Shape& shape, DType dtype) {
  return {backend_of(beside).allocate(element_count(shape) * itemsize(dtype)), 0, shape,
          row_major_strides(shape), dtype};
}

Array bytes_of(const Array& array) {
  return {array.buffer, array.offset, {backend_of(array).stored_bytes(array)}, {1}, DType::kUInt8};
}

Array as_bits(Array array) {
  constexpr DType kBySize[] = {DType::kUInt8, DType::kInt16, DType::kInt32, {}, DType::kInt64};
  array.dtype = kBySize[itemsize(array.dtype) / 2];
  return array;
}

Array as_matrix(const Array& x) {
  const Index columns = row_length(x.shape);
  return {x.buffer, x.offset, {row_count(x.shape), columns}, {columns, 1}, x.dtype};
}

Array sliced(Array array, Index axis, Index first, Index end) {
  array.offset += first * array.strides[axis] * itemsize(array.dtype);
  array.shape[axis] = end - first;
  return array;
}

Array transposed(Array matrices) {
  const Index last = matrices.ndim() - 1;
  std::swap(matrices.shape[last - 1], matrices.shape[last]);
  std::swap(matrices.strides[last - 1], matrices.strides[last]);
  return matrices;
}

Array plain_values(const Array& x) {
  if (x.is_plain()) return x;
  Array values = scratch(x, x.shape, DType::kFloat32);
  if (x.size() > 0) apply(backend_of(x), primitive::Dequantize{}, x, values);
  return values;
}

Array to_host(const Array& array) {
  Backend& device = backend_of(array);
  Array source = array;
  if (source.quantized && source.quantized->columnwise) {
    const auto parts = std::make_shared<Quantized>(*source.quantized);
    parts->columnwise.reset();
    source.quantized = parts;
  }
  if (array.packed) {
    source.packed = false;
    source.offset = 0;
    source.buffer = device.allocate(source.bytes());
    apply(device, primitive::Unpack{}, array, source);
  } else if (array.is_plain() && !is_row_major(array.shape, array.strides)) {
    source = scratch(array, array.shape, array.dtype);
    apply(device, primitive::Copy{}, array, source);
  }
  Array result = allocate_on_host(source);
  transfer_parts(device, source, result);
  return result;
}

void send(const void* from, const Array& to) {
  const Array source{cpu_backend().borrow(const_cast<void*>(from), {}), 0, to.shape, to.strides,
                     to.dtype};
  apply(backend_of(to), primitive::Transfer{}, source, to);
}

void run_on_host(const Primitive& primitive, Arrays in, Arrays out) {
  Kernel kernel{primitive};
  for (const Array* x : in) kernel.inputs.push_back(x != nullptr ? to_host(*x) : Array());
  for (const Array* y : out) kernel.outputs.push_back(allocate_on_host(*y));
  kernel.run(cpu_backend());
  for (std::size_t i = 0; i < out.size(); ++i)
    transfer_parts(backend_of(*out[i]), kernel.outputs[i], *out[i]);
}

std::vector<Segment> fetch_segments(const Array* indices, const Array& counts, Index experts,
                                    Index rows) {
  const Array listed = indices != nullptr ? to_host(*indices) : Array();
  return read_segments(indices != nullptr ? &listed : nullptr, to_host(counts), experts, rows);
}

Fault::Fault(const Array& beside, bool can_fail) {
  constexpr std::int32_t kClear = 0;
  if (can_fail) send(&kClear, flag_.emplace(scratch(beside, {1}, DType::kInt32)));
}

bool Fault::was_reported() const { return flag_ && *to_host(*flag_).data<std::int32_t>() != 0; }

void Fault::raise(const Primitive& primitive, Arrays in, Arrays out) const {
  if (was_reported()) run_on_host(primitive, in, out);
}

}  // namespace nybble
