#include <sys/wait.h>

#include <thread>

#include "gpu/gpu_suite.h"
#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"

namespace nybble::testing {
namespace {

NYBBLE_GPU_SUITE(GpuRuntime);

TEST_P(GpuRuntime, TheChildOfAForkIsRefused) {  // P-29
  Tensor x = counting({3}).to(gpu());
  const pid_t child = fork();
  if (child == 0) {
    try {
      x + 1;
    } catch (const DeviceError&) {
      x = {};
      _exit(0);
    }
    _exit(1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(exact(x + 1, {1, 2, 3}));
}

TEST_P(GpuRuntime, ServesSeveralThreads) {
  std::vector<std::jthread> threads(4);
  for (int t = 0; t < 4; ++t) {
    threads[t] = std::jthread([t] {
      Tensor x = filled({5000}, t).to(gpu());
      for (int i = 1; i <= 100; ++i) {
        x = x + 1;
        if (i % 25 != 0) continue;
        EXPECT_TRUE(exact(x, filled({5000}, t + i)));
      }
    });
  }
}

}  // namespace
}  // namespace nybble::testing
