#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "core/isa.h"
#include "nybble/device.h"

namespace nybble::testing {

/// One set of kernels: a device, and the instruction set of whatever runs on the CPU.
struct Target {
  Device device;
  Isa isa;

  /// Such as "cpu_avx2".
  std::string name() const;
};

std::ostream& operator<<(std::ostream& out, const Target& target);

/// Every device and, for the CPU, every instruction set that this processor runs.
/// NYBBLE_SKIP_SOFTWARE leaves out software drivers, on which the large rows take a day.
std::vector<Target> available_targets();
/// Those on the CPU, for what only it promises.
std::vector<Target> cpu_targets();

/// The device of the innermost ScopedTarget, or else the CPU. Test data is made there.
Device target_device();

/// Those of `dtypes` that the target's device has.
std::vector<DType> held_dtypes(std::vector<DType> dtypes);

/// False on a software driver, which would take too long over them, unless NYBBLE_FULL_SIZES is
/// set, as `scripts/test --large-in-software` does.
bool runs_full_sizes();

template <class T>
T full_or(const T& full, const T& reduced) {
  return runs_full_sizes() ? full : reduced;
}

/// Uses a target's kernels until the end of the scope.
class ScopedTarget {
 public:
  explicit ScopedTarget(const Target& target);
  ~ScopedTarget();
  ScopedTarget(const ScopedTarget&) = delete;
  ScopedTarget& operator=(const ScopedTarget&) = delete;

 private:
  Target previous_;
};

/// Uses `count` threads until the end of the scope.
class ScopedThreads {
 public:
  explicit ScopedThreads(int count) { set_threads(count); }
  ~ScopedThreads() { set_threads(previous_); }
  ScopedThreads(const ScopedThreads&) = delete;
  ScopedThreads& operator=(const ScopedThreads&) = delete;

 private:
  int previous_ = threads();
};

/// The fixture of tests that run on every target. Declare a suite with NYBBLE_TARGET_SUITE.
class TargetTest : public ::testing::TestWithParam<Target> {
 private:
  ScopedTarget use_{GetParam()};
};

}  // namespace nybble::testing

// NOLINTBEGIN(bugprone-macro-parentheses): `Suite` is a name, not an expression.
#define NYBBLE_SUITE_ON(Suite, targets)                           \
  using Suite = ::nybble::testing::TargetTest;                    \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(targets), \
                           ::testing::PrintToStringParamName())

/// Declares a suite whose TEST_Ps each run once on every target.
#define NYBBLE_TARGET_SUITE(Suite) NYBBLE_SUITE_ON(Suite, ::nybble::testing::available_targets())
/// The same, for what only the CPU promises or has, such as float64.
#define NYBBLE_CPU_SUITE(Suite) NYBBLE_SUITE_ON(Suite, ::nybble::testing::cpu_targets())
// NOLINTEND(bugprone-macro-parentheses)
