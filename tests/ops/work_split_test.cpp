#include "backends/cpu/blocked.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

NYBBLE_CPU_SUITE(WorkSplit);

TEST_P(WorkSplit, GivesEachOf64ThreadsATask) {
  const ScopedThreads threads(64);
  constexpr struct {
    const char* why;
    Index rows, outputs;
  } kCases[] = {
      {"a prompt, and the narrowest matrix of a small model", 512, 576},
      {"a few rows of a larger model", 4, 2048},
  };
  for (const auto& c : kCases) {
    const cpu::ProductSize size{.rows = c.rows, .panels = c.outputs / cpu::kPanel, .steps = 1};
    EXPECT_GE(cpu::task_count(cpu::kernels().q4_0.integer.tile, size), 64) << c.why;
  }
}

}  // namespace
}  // namespace nybble::testing
