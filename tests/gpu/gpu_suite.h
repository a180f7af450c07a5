#pragma once

#include <vector>

#include "nybble/tensor.h"
#include "support/targets.h"

// Tests that compare a GPU with the CPU. Their data is made on the CPU.
namespace nybble::testing {

inline std::vector<Target> gpu_targets() {
  std::vector<Target> targets = available_targets();
  std::erase_if(targets, [](const Target& target) { return target.device == Device(); });
  return targets;
}

class GpuTest : public ::testing::TestWithParam<Target> {};

/// That of the test that is running.
inline Device gpu() { return GpuTest::GetParam().device; }

inline Tensor on_device(const Tensor& x) { return x.to(gpu()); }

}  // namespace nybble::testing

/// Declares a suite whose TEST_Ps each run once on every GPU.
// NOLINTBEGIN(bugprone-macro-parentheses): `Suite` is a name, not an expression.
#define NYBBLE_GPU_SUITE(Suite)                                                            \
  using Suite = ::nybble::testing::GpuTest;                                                \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(::nybble::testing::gpu_targets()), \
                           ::testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)
