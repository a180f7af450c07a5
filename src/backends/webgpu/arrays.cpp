#include "backends/webgpu/arrays.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "backends/webgpu/dispatch.h"
#include "backends/webgpu/gpu.h"
#include "backends/webgpu/kernels/movement.h"

namespace nybble::webgpu {
namespace {

constexpr Index kMostBytesKept = Index{64} << 10;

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
        .atomic_output("fault", fault.flag())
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
