#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "backends/queue.h"
#include "tensor/launch.h"
#include "tensor/tensor_impl.h"

// Each buffer remembers the queued work that uses it, so that other work can wait for just that.
namespace nybble {

enum class Access : std::uint8_t {
  kRead,
  kWrite,
  kMake,  ///< A write that leaves nothing of earlier values: if it fails, the buffer has none.
};

struct Use {
  Buffer* buffer;
  Access access;
};

class StreamImpl {
 public:
  explicit StreamImpl(Backend& backend) : backend_(&backend), queue_(backend.make_queue()) {}

  /// The stream that this thread's work on `backend` goes to, or null if it runs inline.
  static StreamImpl* current(const Backend& backend);

  Backend& backend() const { return *backend_; }

  void submit(const Launch& call);
  /// Queues `batch` after what is here already, and after other streams' work on those buffers.
  void submit(Batch batch, const std::vector<Use>& uses);

  /// Null before the first batch.
  std::shared_ptr<const Fence> last() const;

 private:
  void wait_for_room();

  Backend* backend_;
  std::unique_ptr<Queue> queue_;
  std::uint64_t serial_ = next_serial();
  std::deque<std::shared_ptr<const Fence>> recent_;  // Oldest first.
};

void await_queued(Buffer& buffer, Access access);

/// Waits until the calling thread may access `buffer` in that way.
/// @throws an error found by the work that it waits for, or by that which was to make the values.
inline void await(Buffer& buffer, Access access) {
  if (buffer.is_queued.load(std::memory_order_acquire)) await_queued(buffer, access);
}

}  // namespace nybble
