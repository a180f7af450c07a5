// The queue of a back end that has none of its own: a thread that calls its kernels.

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

#include "backends/queue.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble {
namespace {

void require_process(pid_t owner) {
  if (getpid() == owner) return;
  throw DeviceError(
      "Stream: a stream does not survive fork; synchronize it first, and make a new one in the "
      "child");
}

class ThreadFence final : public Fence {
 public:
  ThreadFence(pid_t owner, Backend& backend) : owner_(owner), backend_(&backend) {}

  bool is_done() const override { return done_; }

  std::shared_ptr<Failure> wait() const override {
    if (!done_) require_process(owner_);
    done_.wait(false);
    return failure_;
  }

  bool reach(bool wait) const override { return backend_->reach(mark_, wait); }

  void finish(std::shared_ptr<Failure> failure) {
    mark_ = backend_->mark();
    failure_ = std::move(failure);
    done_ = true;
    done_.notify_all();
  }

 private:
  pid_t owner_;
  Backend* backend_;
  std::uint64_t mark_ = 0;
  std::shared_ptr<Failure> failure_;
  std::atomic<bool> done_ = false;
};

std::shared_ptr<Failure> run_batch(Backend& backend, const Batch& batch) {
  try {
    std::shared_ptr<Failure> inherited;
    // All are waited for even after a failure, since later batches count on that.
    for (const auto& fence : batch.after) {
      std::shared_ptr<Failure> failure = fence->wait();
      if (!inherited && failure && failure->stops(batch.submitted_at))
        inherited = std::move(failure);
    }
    if (inherited) return inherited;
    for (const auto& fence : batch.makers) {
      if (const auto failure = fence->wait()) std::rethrow_exception(failure->error());
    }
    for (const Kernel& kernel : batch.kernels) kernel.run(backend);
    return nullptr;
  } catch (...) {
    return std::make_shared<Failure>(std::current_exception());
  }
}

// What a queue shares with its thread.
class Backlog {
 public:
  void add(Batch batch, std::shared_ptr<ThreadFence> fence) {
    const std::scoped_lock lock(mutex_);
    entries_.push_back({std::move(batch), std::move(fence)});
    changed_.notify_one();
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    changed_.notify_one();
  }

  /// Returns once it is closed and empty.
  void serve(Backend& backend) {
    while (std::optional<Entry> entry = take()) {
      std::shared_ptr<Failure> failure = run_batch(backend, entry->batch);
      entry->batch = {};
      entry->fence->finish(std::move(failure));
    }
  }

 private:
  struct Entry {
    Batch batch;
    std::shared_ptr<ThreadFence> fence;
  };

  std::optional<Entry> take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return is_closed_ || !entries_.empty(); });
    if (entries_.empty()) return std::nullopt;
    Entry entry = std::move(entries_.front());
    entries_.pop_front();
    return entry;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Entry> entries_;
  bool is_closed_ = false;
};

class ThreadQueue final : public Queue {
 public:
  explicit ThreadQueue(Backend& backend)
      : backend_(&backend), thread_([backlog = backlog_, &backend] { backlog->serve(backend); }) {}

  ~ThreadQueue() override {
    if (getpid() != owner_) {
      new (&thread_) std::thread;  // The child of a fork has no thread to join or detach.
      return;
    }
    backlog_->close();
    // A buffer's deleter, which runs on the thread, may have held the last handle.
    thread_.get_id() == std::this_thread::get_id() ? thread_.detach() : thread_.join();
  }

  std::shared_ptr<const Fence> submit(Batch batch) override {
    require_process(owner_);
    auto fence = std::make_shared<ThreadFence>(owner_, *backend_);
    backlog_->add(std::move(batch), fence);
    return fence;
  }

 private:
  pid_t owner_ = getpid();
  Backend* backend_;
  std::shared_ptr<Backlog> backlog_ = std::make_shared<Backlog>();
  std::thread thread_;
};

}  // namespace

void Kernel::run(Backend& backend) const {
  constexpr std::size_t kFew = 16;
  std::array<const Array*, kFew> few{};
  std::vector<const Array*> many;
  if (inputs.size() + outputs.size() > kFew) many.resize(inputs.size() + outputs.size());
  const Array** first = many.empty() ? few.data() : many.data();
  const auto address = [](const Array& array) { return array.buffer ? &array : nullptr; };
  std::ranges::transform(outputs, std::ranges::transform(inputs, first, address).out, address);
  backend.run(primitive, {first, inputs.size()}, {first + inputs.size(), outputs.size()});
}

std::unique_ptr<Queue> Backend::make_queue() {
  try {
    return std::make_unique<ThreadQueue>(*this);
  } catch (const std::system_error& error) {
    throw DeviceError(message("Stream: cannot start a thread: ", error.what()));
  }
}

}  // namespace nybble
