#include "io/failing_allocation.h"

#include <cstdlib>
#include <new>

namespace nybble::testing {
namespace {

thread_local std::int64_t allocations_before_failure = -1;
thread_local bool allocation_has_failed = false;

bool is_time_to_fail() {
  if (allocations_before_failure < 0) return false;
  allocation_has_failed = allocations_before_failure-- == 0;
  return allocation_has_failed;
}

}  // namespace

FailingAllocation::FailingAllocation(std::int64_t skipped) {
  allocations_before_failure = skipped;
  allocation_has_failed = false;
}

FailingAllocation::~FailingAllocation() { allocations_before_failure = -1; }

bool FailingAllocation::has_struck() { return allocation_has_failed; }

}  // namespace nybble::testing

// All four are replaced, since AddressSanitizer checks that `new` and `delete` are a pair.
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(bytes == 0 ? 1 : bytes);
}

void* operator new(std::size_t bytes) {
  void* memory = nybble::testing::is_time_to_fail() ? nullptr : operator new(bytes, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }

void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
