// Stands for CUDA's driver. Work runs as late as it may, so that code which reads a result or
// reuses memory without waiting goes wrong here too.

#include "backends/cuda/driver.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>

#include "core/host_memory.h"
#include "hardware.cuh"
#include "nybble/error.h"

namespace nybble::cuda {

struct driver::Stream {
  // Runs the work up to number `last`. A failure loses the device, as a GPU's does.
  void run_through(std::uint64_t last) {
    for (; !failure && done < last; ++done) {
      try {
        waiting.front()();
      } catch (const DeviceError&) {
        failure = std::current_exception();
      }
      waiting.pop_front();
    }
    if (failure) std::rethrow_exception(failure);
  }

  std::uint64_t queued() const { return done + waiting.size(); }

  std::deque<std::function<void()>> waiting;
  std::uint64_t done = 0;
  std::exception_ptr failure;
};

struct driver::Event {
  Stream* stream = nullptr;
  std::uint64_t work = 0;
};

namespace {

constexpr Index kCardBytes = Index{8} << 30;

struct Machine {
  std::recursive_mutex mutex;
  std::map<const std::byte*, std::pair<HostMemory, Index>> allocations;
  Index held = 0;
  Index awaiting_release = 0;
};

Machine& machine() {
  static auto* const kMachine = new Machine;  // Static tensors outlive main.
  return *kMachine;
}

}  // namespace

void emulator::enqueue(driver::Stream& stream, std::function<void()> work) {
  constexpr std::uint64_t kMostWaiting = 1024;
  const std::scoped_lock lock(machine().mutex);
  stream.run_through(std::max(stream.queued(), kMostWaiting) - kMostWaiting);
  stream.waiting.push_back(std::move(work));
}

namespace driver {

std::vector<Card> cards() {
  return {{0, "An emulator on the CPU", 90, kCardBytes, /*is_emulated=*/true}};
}

int select(int /*ordinal*/) { return 0; }
void restore(int /*ordinal*/) {}

void synchronize_card() { synchronize(current_stream()); }

std::optional<int> owner_of(const void* address) {
  const std::scoped_lock lock(machine().mutex);
  const auto* byte = static_cast<const std::byte*>(address);
  auto found = machine().allocations.upper_bound(byte);
  if (found == machine().allocations.begin()) return std::nullopt;
  --found;
  return byte < found->first + found->second.second ? std::optional(0) : std::nullopt;
}

Stream* make_stream(int /*ordinal*/) { return new Stream; }

void synchronize(Stream& stream) {
  const std::scoped_lock lock(machine().mutex);
  stream.run_through(stream.queued());
}

std::byte* allocate(Stream& stream, Index bytes) {
  constexpr Index kMostBytesPoisoned = Index{1} << 26;
  const std::scoped_lock lock(machine().mutex);
  stream.run_through(machine().awaiting_release > kMostBytesPoisoned ? stream.queued() : 0);
  if (machine().held + bytes > kCardBytes) return nullptr;
  HostMemory memory(bytes);
  std::byte* address = memory.data();
  std::memset(address, 0xFF, std::min(bytes, kMostBytesPoisoned));
  machine().allocations[address] = {std::move(memory), bytes};
  machine().held += bytes;
  return address;
}

void release(Stream& stream, std::byte* memory) {
  const std::scoped_lock lock(machine().mutex);
  const Index bytes = machine().allocations.at(memory).second;
  machine().awaiting_release += bytes;
  emulator::enqueue(stream, [=] {
    machine().allocations.erase(memory);
    machine().held -= bytes;
    machine().awaiting_release -= bytes;
  });
}

void trim(Stream& /*stream*/) {}

std::byte* allocate_pinned(Index bytes) { return new std::byte[bytes]; }

void copy(Stream& stream, void* to, const void* from, Index bytes) {
  emulator::enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

void zero(Stream& stream, void* memory, Index bytes) {
  emulator::enqueue(stream, [=] { std::memset(memory, 0, bytes); });
}

Event* make_event() { return new Event; }

void destroy(Event* event) noexcept { delete event; }

void record(Event& event, Stream& stream) {
  const std::scoped_lock lock(machine().mutex);
  event = {&stream, stream.queued()};
}

// Each look lets the device get one step further.
bool has_passed(Event& event) {
  const std::scoped_lock lock(machine().mutex);
  if (event.stream == nullptr) return true;
  event.stream->run_through(std::min(event.work, event.stream->done + 1));
  return event.stream->done >= event.work;
}

void wait(Event& event) {
  const std::scoped_lock lock(machine().mutex);
  if (event.stream != nullptr) event.stream->run_through(event.work);
}

}  // namespace driver
}  // namespace nybble::cuda
