#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <vector>

#include "backends/webgpu/pipelines.h"

namespace nybble::webgpu {

struct Grid {
  std::uint32_t width;
  std::uint32_t height;
};

/// Gathers a device's work into numbered batches, since a submission costs as much as many small
/// kernels. All of it takes effect in the order of the calls.
class Commands {
 public:
  struct Counts {
    std::uint64_t dispatches = 0;
    std::uint64_t submissions = 0;
    Index bytes_read = 0;
  };

  /// If `is_inline`, submitting a batch waits for it.
  Commands(Connection& connection, bool is_inline);

  void dispatch(const Pipeline& pipeline, std::span<const Binding> bindings,
                std::span<const std::uint32_t> params, Grid grid);
  /// `offset` is a multiple of 4, and so is the size written: zeros pad `bytes`.
  void write(Page& page, Index offset, std::span<const std::byte> bytes);
  /// Waits for the work so far.
  void read(Page& page, Index offset, std::span<std::byte> bytes);

  /// Whether commands that have not been submitted use it.
  bool is_pending(const Page& page) const { return page.last_batch == open_batch_; }
  /// As those of `Backend`.
  std::uint64_t mark() const { return has_work() ? open_batch_ : open_batch_ - 1; }
  bool reach(std::uint64_t mark, bool wait);

  const Counts& counts() const { return counts_; }

 private:
  bool has_work() const { return encoder_ != nullptr || staged_bytes_ > 0; }
  WGPUCommandEncoder encoder();
  void end_pass();
  void submit();
  void wait_for_oldest();
  void stage(WGPUBuffer buffer, Index offset, std::span<const std::byte> bytes);
  void read_piece(Page& page, Index offset, std::span<std::byte> bytes);

  Connection* connection_;
  std::size_t most_in_flight_;
  Owned<WGPUBuffer> params_buffer_;
  Owned<WGPUBuffer> readback_buffer_;
  Counts counts_;

  std::uint64_t open_batch_ = 1;
  Owned<WGPUCommandEncoder> encoder_;
  Owned<WGPUComputePassEncoder> pass_;
  std::vector<std::uint32_t> params_;
  Index staged_bytes_ = 0;
  Index workgroups_ = 0;
  std::deque<WGPUSubmissionIndex> in_flight_;  // The batches just before the open one.
};

}  // namespace nybble::webgpu
