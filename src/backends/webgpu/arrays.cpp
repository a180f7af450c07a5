#include "backends/webgpu/arrays.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "backends/queue.h"
#include "backends/webgpu/dispatch.h"
#include "backends/webgpu/gpu.h"
#include "backends/webgpu/kernels/movement.h"

namespace nybble::webgpu {
namespace {

constexpr Index kMostBytesKept = Index{64} << 10;

Array allocate(Backend& backend, const Shape& shape, DType dtype) {
  return {backend.allocate(element_count(shape) * itemsize(dtype)), 0, shape,
          row_major_strides(shape), dtype};
}

// `array` with fresh, contiguous and unpacked parts on `backend`.
Array allocate_like(Backend& backend, const Array& array) {
  return with_changed_parts(array, [&](Array& part) {
    part.packed = false;
    part.buffer = backend.allocate(part.bytes());
    part.offset = 0;
    part.strides = row_major_strides(part.shape);
  });
}

std::vector<Array> bytes_of_parts(const Array& array) {
  std::vector<Array> parts;
  for_each_part(array, [&](const Array& part) { parts.push_back(bytes_of(part)); });
  return parts;
}

// Calls `visit(page, offset in it, position in the array, size)` for each page of `array`.
template <class Visit>
void for_each_piece(const Array& array, Index page_bytes, const Visit& visit) {
  for (Index done = 0; done < array.bytes();) {
    const Index at = array.offset + done;
    const Index size = std::min(array.bytes() - done, page_bytes - at % page_bytes);
    visit(buffer_of(array).pages[at / page_bytes], at % page_bytes, done,
          static_cast<std::size_t>(size));
    done += size;
  }
}

}  // namespace

Array scratch(const Array& beside, const Shape& shape, DType dtype) {
  return allocate(gpu_of(beside), shape, dtype);
}

Array bytes_of(const Array& array) {
  return {
      array.buffer, array.offset, {array.buffer->backend->stored_bytes(array)}, {1}, DType::kUInt8};
}

void upload(const Array& from, const Array& to) {
  const Gpu::Access runtime(gpu_of(to));
  GpuBuffer& buffer = buffer_of(to);
  const Index end = to.offset + to.bytes();
  if (to.offset % 4 != 0 || (end % 4 != 0 && end != buffer.bytes)) {
    // The queue writes whole words, which would reach the neighbours.
    const Array aligned = scratch(to, {to.bytes()}, DType::kUInt8);
    upload(from, aligned);
    copy(aligned, bytes_of(to));
    return;
  }
  buffer.sent.clear();
  for_each_piece(to, runtime->connection.limits().page_bytes,
                 [&](Page& page, Index offset, Index done, std::size_t size) {
                   runtime->commands.write(page, offset, {from.data() + done, size});
                 });
  if (to.dtype == DType::kInt64 && to.bytes() == buffer.bytes && buffer.bytes <= kMostBytesKept)
    buffer.sent.assign(from.data(), from.data() + buffer.bytes);
}

bool is_known_to_host(const Array& array) { return !buffer_of(array).sent.empty(); }

void download(const Array& from, const Array& to) {
  const Gpu::Access runtime(gpu_of(from));
  if (is_known_to_host(from)) {
    std::copy_n(buffer_of(from).sent.data() + from.offset, from.bytes(), to.data());
    return;
  }
  for_each_piece(from, runtime->connection.limits().page_bytes,
                 [&](Page& page, Index offset, Index done, std::size_t size) {
                   runtime->commands.read(page, offset, {to.data() + done, size});
                 });
}

Array to_host(const Array& array) {
  Array source = array;
  if (source.quantized && source.quantized->columnwise) {
    const auto parts = std::make_shared<Quantized>(*source.quantized);
    parts->columnwise.reset();
    source.quantized = parts;
  }
  if (array.packed) {
    source.packed = false;
    source.offset = 0;
    source.buffer = gpu_of(array).allocate(source.bytes());
    gpu_of(array).run(primitive::Unpack{}, std::array{&array},
                      std::array<const Array*, 1>{&source});
  } else if (array.is_plain() && !is_row_major(array.shape, array.strides)) {
    source = scratch(array, array.shape, array.dtype);
    copy(array, source);
  }
  Array result = allocate_like(cpu_backend(), source);
  const std::vector<Array> from = bytes_of_parts(source);
  const std::vector<Array> to = bytes_of_parts(result);
  for (std::size_t i = 0; i < from.size(); ++i) download(from[i], to[i]);
  return result;
}

void run_on_host(const Primitive& primitive, Arrays in, Arrays out) {
  Kernel kernel{primitive};
  for (const Array* x : in) kernel.inputs.push_back(x != nullptr ? to_host(*x) : Array());
  for (const Array* y : out) kernel.outputs.push_back(allocate_like(cpu_backend(), *y));
  kernel.run(cpu_backend());
  for (std::size_t i = 0; i < out.size(); ++i) {
    const std::vector<Array> from = bytes_of_parts(kernel.outputs[i]);
    const std::vector<Array> to = bytes_of_parts(*out[i]);
    for (std::size_t part = 0; part < from.size(); ++part) upload(from[part], to[part]);
  }
}

Fault::Fault(const Array& beside) : flag_(scratch(beside, {1}, DType::kInt32)) {
  fill_with_zeros(flag_);
}

bool Fault::was_reported() const { return *to_host(flag_).data<std::int32_t>() != 0; }

std::optional<Index> first_outside(const Array& indices, Index low, Index high,
                                   std::optional<Index> ignored) {
  if (!is_known_to_host(indices)) {
    const Fault fault(indices);
    Dispatch("movement/find_outside.wgsl")
        .long_param("low", low)
        .long_param("high", high)
        .long_param("ignored", ignored.value_or(0))
        .flag("IGNORES", ignored.has_value())
        .input("indices", &indices)
        .atomic_output("fault", fault.array())
        .run_each(indices.size());
    if (!fault.was_reported()) return std::nullopt;
  }
  const Array known = to_host(indices);
  const std::span values(known.data<const Index>(), static_cast<std::size_t>(known.size()));
  const auto found = std::ranges::find_if(
      values, [&](Index index) { return (index < low || index >= high) && index != ignored; });
  return found == values.end() ? std::nullopt : std::optional(*found);
}

}  // namespace nybble::webgpu
