#pragma once

#include <deque>
#include <map>

#include "backends/webgpu/commands.h"

namespace nybble::webgpu {

/// Keeps freed pages for reuse, since a driver is slow to make one. Commands run in order, so a
/// page can be handed out while earlier ones have yet to read it.
class PagePool {
 public:
  PagePool(Connection& connection, Commands& commands)
      : connection_(&connection), commands_(&commands) {}

  /// A page of at least `bytes`, which is at most the limit for one.
  /// @throws MemoryError
  Page take(Index bytes);
  void give(Page page) noexcept;

  /// Of the pages in use, and those kept.
  Index held_bytes() const { return held_bytes_; }
  std::uint64_t pages_made() const { return pages_made_; }
  /// Gives the kept pages back to the driver.
  void release_idle();

 private:
  Page make(Index bytes);

  Connection* connection_;
  Commands* commands_;
  std::map<Index, std::deque<Page>> idle_;  // By size. Those of the open batch come last.
  Index idle_bytes_ = 0;
  Index held_bytes_ = 0;
  std::uint64_t pages_made_ = 0;
};

}  // namespace nybble::webgpu
