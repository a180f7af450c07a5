#include "tensor/streams.h"

#include <pthread.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "nybble/stream.h"
#include "tensor/tensor_impl.h"

namespace nybble {

struct QueuedUses {
  std::shared_ptr<const Fence> maker;
  std::shared_ptr<const Fence> writer;                            // The latest.
  std::map<std::uint64_t, std::shared_ptr<const Fence>> readers;  // The latest of each stream.

  // Adds the work that an access must wait for.
  void add_conflicts(Access access, Batch& batch) const {
    if (writer) batch.after.push_back(writer);
    if (maker && access != Access::kMake) batch.makers.push_back(maker);
    if (access == Access::kRead) return;
    for (const auto& [stream, fence] : readers) batch.after.push_back(fence);
  }

  void add(Access access, std::uint64_t stream, const std::shared_ptr<const Fence>& fence) {
    if (access == Access::kRead) {
      std::erase_if(readers, [](const auto& reader) { return reader.second->is_done(); });
      readers[stream] = fence;
      return;
    }
    if (access == Access::kMake) maker = fence;
    writer = fence;
    readers.clear();
  }
};

namespace {

// A caller that is this far ahead waits, or it would allocate results without end.
constexpr std::size_t kMostQueued = 256;

// Guards every buffer's `queued` and every stream's fences. Nobody waits for work while holding it.
std::mutex& ledger() {
  static auto* const mutex = new std::mutex;  // Never destroyed: static tensors outlive main.
  return *mutex;
}

[[maybe_unused]] const int kLedgerForkHandler =
    pthread_atfork([] { ledger().lock(); }, [] { ledger().unlock(); }, [] { ledger().unlock(); });

void wait_and_raise(const Fence& fence) {
  if (const std::shared_ptr<Failure> failure = fence.wait()) failure->raise_once(next_serial());
}

// Takes a buffer whose work has all succeeded back to the fast path.
void forget_finished(Buffer& buffer) {
  const std::scoped_lock lock(ledger());
  if (!buffer.queued) return;
  Batch left;
  buffer.queued->add_conflicts(Access::kWrite, left);
  const auto succeeded = [](const auto& fence) { return fence->is_done() && !fence->wait(); };
  if (!std::ranges::all_of(left.after, succeeded) || !std::ranges::all_of(left.makers, succeeded))
    return;
  buffer.queued.reset();
  buffer.is_queued = false;
}

}  // namespace

void await_queued(Buffer& buffer, Access access) {
  Batch conflicts;
  {
    const std::scoped_lock lock(ledger());
    if (buffer.queued) buffer.queued->add_conflicts(access, conflicts);
  }
  for (const auto& fence : conflicts.after) wait_and_raise(*fence);
  for (const auto& fence : conflicts.makers) {
    if (const auto failure = fence->wait()) std::rethrow_exception(failure->error());
  }
  if (access == Access::kMake) {
    const std::scoped_lock lock(ledger());
    if (buffer.queued) buffer.queued->maker.reset();
  }
  forget_finished(buffer);
}

StreamImpl* StreamImpl::current(const Backend& backend) {
  for (const StreamScope* scope = thread_route().stream; scope != nullptr; scope = scope->outer_) {
    if (scope->stream_.impl().backend_ == &backend) return &scope->stream_.impl();
  }
  return nullptr;
}

void StreamImpl::submit(const Launch& call) {
  Batch batch;
  Kernel& kernel = batch.kernels.emplace_back(Kernel{call.primitive});
  for (const Array* x : call.inputs) kernel.inputs.push_back(x != nullptr ? *x : Array());
  for (const Array* y : call.outputs) kernel.outputs.push_back(*y);

  std::vector<Use> uses;
  for_each_part(call.inputs,
                [&](const Array& part) { uses.push_back({part.buffer.get(), Access::kRead}); });
  call.for_each_written([&](const Array& part) {
    uses.push_back({part.buffer.get(), call.in_place ? Access::kWrite : Access::kMake});
  });
  submit(std::move(batch), uses);
}

void StreamImpl::submit(Batch batch, const std::vector<Use>& uses) {
  wait_for_room();
  const std::scoped_lock lock(ledger());
  if (!recent_.empty()) batch.after.insert(batch.after.begin(), recent_.back());
  for (const auto& [buffer, access] : uses) {
    if (!buffer->queued) buffer->queued = std::make_shared<QueuedUses>();
    buffer->queued->add_conflicts(access, batch);
  }
  batch.submitted_at = next_serial();
  recent_.push_back(queue_->submit(std::move(batch)));
  for (const auto& [buffer, access] : uses) {
    buffer->queued->add(access, serial_, recent_.back());
    buffer->is_queued = true;
  }
}

void StreamImpl::wait_for_room() {
  std::shared_ptr<const Fence> oldest;
  {
    const std::scoped_lock lock(ledger());
    if (recent_.size() < kMostQueued) return;
    oldest = std::move(recent_.front());
    recent_.pop_front();
  }
  oldest->wait();
}

std::shared_ptr<const Fence> StreamImpl::last() const {
  const std::scoped_lock lock(ledger());
  return recent_.empty() ? nullptr : recent_.back();
}

bool Event::is_done() const {
  return !fence_ || (fence_->is_done() && fence_->reach(/*wait=*/false));
}

void Event::wait() const {
  if (!fence_) return;
  wait_and_raise(*fence_);
  fence_->reach(/*wait=*/true);
}

Stream::Stream(Device device) : impl_(std::make_shared<StreamImpl>(device.backend())) {}

StreamImpl& Stream::impl() const {
  if (!impl_) throw ValueError("the stream was moved from");
  return *impl_;
}

Device Stream::device() const { return Device(impl().backend()); }

Event Stream::record() const {
  Event event;
  event.fence_ = impl().last();
  return event;
}

void Stream::wait(const Event& event) const {
  if (event.fence_) impl().submit({.after = {event.fence_}}, {});
}

void Stream::synchronize() const { record().wait(); }

StreamScope::StreamScope(Stream stream)
    : stream_(std::move(stream)), outer_(thread_route().stream) {
  stream_.impl();
  thread_route().stream = this;
}

StreamScope::~StreamScope() { thread_route().stream = outer_; }

}  // namespace nybble
