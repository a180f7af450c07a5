#pragma once

#include <cstdint>

namespace nybble::testing {

/// Makes one `new` of this thread throw std::bad_alloc, after `skipped` others have succeeded.
class FailingAllocation {
 public:
  explicit FailingAllocation(std::int64_t skipped);
  ~FailingAllocation();
  FailingAllocation(const FailingAllocation&) = delete;
  FailingAllocation& operator=(const FailingAllocation&) = delete;

  /// Whether the latest one has thrown.
  static bool has_struck();
};

}  // namespace nybble::testing
