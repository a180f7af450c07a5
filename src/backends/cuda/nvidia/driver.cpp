#include "backends/cuda/driver.h"

#include <dlfcn.h>

#include <cstdint>

#include "backends/cuda/nvidia/cudart.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble::cuda::driver {

struct Event {
  cudaEvent_t handle = nullptr;
};

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());  // Or the next launch would report it again.
  const std::string text = message("cuda: ", doing, " failed: ", cudaGetErrorString(status));
  if (status == cudaErrorMemoryAllocation) throw MemoryError(text);
  throw DeviceError(text);
}

std::vector<Card> cards() {
  int version = 0;
  check(cudaDriverGetVersion(&version), "asking for the driver");
  if (version == 0) throw DeviceError("NVIDIA's driver is not installed");
  if (version / 1000 < CUDART_VERSION / 1000) {
    throw DeviceError(message("NVIDIA's driver is for CUDA ", version / 1000,
                              ", and this build needs ", CUDART_VERSION / 1000,
                              "; update it, or build with an older nvcc"));
  }
  int count = 0;
  check(cudaGetDeviceCount(&count), "looking for GPUs");
  std::vector<Card> found;
  found.reserve(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaDeviceProp card{};
    check(cudaGetDeviceProperties(&card, ordinal), "describing a GPU");
    found.push_back({ordinal, card.name, 10 * card.major + card.minor,
                     static_cast<Index>(card.totalGlobalMem)});
  }
  return found;
}

int select(int ordinal) {
  int before = 0;
  check(cudaGetDevice(&before), "selecting a GPU");
  if (before != ordinal) check(cudaSetDevice(ordinal), "selecting a GPU");
  return before;
}

void restore(int ordinal) {
  // Only the driver, which the runtime has loaded, can say so.
  static const auto kContextState = reinterpret_cast<int (*)(int, unsigned*, int*)>(
      dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), "cuDevicePrimaryCtxGetState"));
  unsigned flags = 0;
  int is_active = 0;
  if (kContextState == nullptr || kContextState(ordinal, &flags, &is_active) != 0 || is_active != 0)
    select(ordinal);
}

void synchronize_card() { check(cudaDeviceSynchronize(), "queued work"); }

std::optional<int> owner_of(const void* address) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, address), "looking up an address");
  const bool is_own =
      attributes.type == cudaMemoryTypeDevice || attributes.type == cudaMemoryTypeManaged;
  return is_own ? std::optional(attributes.device) : std::nullopt;
}

Stream* make_stream(int ordinal) {
  Stream stream;
  cudaMemPoolProps pool{};
  pool.allocType = cudaMemAllocationTypePinned;
  pool.location.type = cudaMemLocationTypeDevice;
  pool.location.id = ordinal;
  check(cudaMemPoolCreate(&stream.pool, &pool), "making a memory pool");
  // By default every wait would empty the pool.
  std::uint64_t kept = UINT64_MAX;
  check(cudaMemPoolSetAttribute(stream.pool, cudaMemPoolAttrReleaseThreshold, &kept),
        "making a memory pool");
  check(cudaStreamCreate(&stream.handle), "making a stream");
  return new Stream(stream);
}

void synchronize(Stream& stream) { check(cudaStreamSynchronize(stream.handle), "queued work"); }

std::byte* allocate(Stream& stream, Index bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, stream.pool, stream.handle);
  if (status == cudaErrorMemoryAllocation) {
    static_cast<void>(cudaGetLastError());
    return nullptr;
  }
  check(status, "allocating");
  return static_cast<std::byte*>(memory);
}

void release(Stream& stream, std::byte* memory) {
  check(cudaFreeAsync(memory, stream.handle), "freeing");
}

void trim(Stream& stream) { check(cudaMemPoolTrimTo(stream.pool, 0), "freeing"); }

std::byte* allocate_pinned(Index bytes) {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, bytes), "pinning host memory");
  return static_cast<std::byte*>(memory);
}

void copy(Stream& stream, void* to, const void* from, Index bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream.handle), "copying");
}

void zero(Stream& stream, void* memory, Index bytes) {
  check(cudaMemsetAsync(memory, 0, bytes, stream.handle), "clearing memory");
}

Event* make_event() {
  Event event;
  check(cudaEventCreateWithFlags(&event.handle, cudaEventDisableTiming), "making an event");
  return new Event(event);
}

void destroy(Event* event) noexcept {
  // It fails only on a device that is lost, which the next call reports.
  static_cast<void>(cudaEventDestroy(event->handle));
  delete event;
}

void record(Event& event, Stream& stream) {
  check(cudaEventRecord(event.handle, stream.handle), "recording an event");
}

bool has_passed(Event& event) {
  const cudaError_t status = cudaEventQuery(event.handle);
  if (status == cudaErrorNotReady) return false;
  check(status, "queued work");
  return true;
}

void wait(Event& event) { check(cudaEventSynchronize(event.handle), "queued work"); }

}  // namespace nybble::cuda::driver
