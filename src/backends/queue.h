#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <vector>

#include "backends/backend.h"

// Asynchronous work on a device. The layer above works out what must wait for what.
namespace nybble {

/// A kernel call that owns its operands. An absent input has no buffer.
struct Kernel {
  Primitive primitive;
  std::vector<Array> inputs;
  std::vector<Array> outputs;

  void run(Backend& backend) const;
};

/// An error in queued work. Like an exception, it also stops the work that was submitted after it,
/// up to the moment when a wait raises it.
class Failure {
 public:
  explicit Failure(std::exception_ptr error) : error_(std::move(error)) {}

  const std::exception_ptr& error() const { return error_; }
  bool stops(std::uint64_t submitted_at) const { return submitted_at < raised_at_; }

  /// Throws the error, the first time only.
  void raise_once(std::uint64_t now) {
    std::uint64_t never = kNever;
    if (raised_at_.compare_exchange_strong(never, now)) std::rethrow_exception(error_);
  }

 private:
  static constexpr std::uint64_t kNever = UINT64_MAX;

  std::exception_ptr error_;
  std::atomic<std::uint64_t> raised_at_ = kNever;
};

/// The end of a batch. Any thread may call any method, also once the queue is gone.
class Fence {
 public:
  Fence() = default;
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;
  virtual ~Fence() = default;

  /// Whether the batch has run or been skipped, and has let go of its operands.
  virtual bool is_done() const = 0;
  /// Blocks until it is done. Returns what stopped it, or null if all of it ran.
  virtual std::shared_ptr<Failure> wait() const = 0;
  /// For a batch that is done, whether the device has also finished it, as `Backend::reach`. Other
  /// work need not wait for that, since a device keeps to the order of its calls.
  virtual bool reach(bool wait) const = 0;
};

using Fences = std::vector<std::shared_ptr<const Fence>>;

/// Kernels that run in order, up to the first that fails. There may be none.
struct Batch {
  std::vector<Kernel> kernels;
  /// It starts when these are done. It is skipped, and shares the failure, if one of theirs stops
  /// it.
  Fences after;
  /// Those among `after` that make its operands. If one of them failed there are no values, so the
  /// batch fails with the same error, even one that has been raised.
  Fences makers;
  std::uint64_t submitted_at = 0;
};

/// Runs batches in the order of their submission. Destroying it waits for them.
class Queue {
 public:
  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  /// Returns at once. The fences in `batch` may be those of any queue, on any device.
  virtual std::shared_ptr<const Fence> submit(Batch batch) = 0;
};

}  // namespace nybble
