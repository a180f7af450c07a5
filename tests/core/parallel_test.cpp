#include "core/parallel.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <functional>
#include <string>
#include <thread>

#include "nybble/ops/products.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

using namespace std::chrono_literals;

bool runs_each_task_once(Index count) {
  std::vector<std::atomic<int>> runs(count);
  parallel_for(count, [&](Index i) { ++runs.at(i); });
  return std::ranges::all_of(runs, [](const std::atomic<int>& n) { return n == 1; });
}

// Each task waits for all the others, so this holds only if each has a thread.
bool runs_at_once(int count, const std::function<void(Index)>& then = [](Index) {}) {
  std::atomic<int> started = 0;
  const auto deadline = std::chrono::steady_clock::now() + 20s;
  parallel_for(count, [&](Index i) {
    ++started;
    while (started < count && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    }
    then(i);
  });
  return std::chrono::steady_clock::now() < deadline;
}

TEST(ThreadPool, RunsEachTaskOnceAsItIsResized) {
  for (const int count : {1, 8, 3, 2}) {
    const ScopedThreads use(count);
    EXPECT_TRUE(runs_at_once(count));
    for (Index tasks = 0; tasks < 200; ++tasks) ASSERT_TRUE(runs_each_task_once(tasks));
  }
}

TEST(ThreadPool, WakesWorkersThatFellAsleep) {
  const ScopedThreads use(3);
  for (int round = 0; round < 3; ++round) {
    EXPECT_TRUE(runs_at_once(3));
    std::this_thread::sleep_for(20ms);
  }
}

TEST(ThreadPool, RangesCoverEverythingOnce) {
  const ScopedThreads use(3);
  for (const Index count : {0, 1, 25, 16385}) {
    for (const Index cost : {0, 1, 700, 1 << 20}) {
      std::vector<int> runs(count);
      parallel_ranges(count, cost, [&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) ++runs.at(i);
      });
      EXPECT_EQ(std::ranges::count(runs, 1), count) << "cost " << cost;
    }
  }
}

TEST(ThreadPool, RethrowsAndStaysUsable) {
  const ScopedThreads use(4);
  const auto fail = [](Index i) {
    if (i % 3 == 2) throw ValueError("from a task");
  };
  for (int round = 0; round < 50; ++round) {
    EXPECT_ERROR(parallel_for(64, fail), ValueError, "from a task");
    ASSERT_TRUE(runs_each_task_once(64));
  }
}

TEST(ThreadPool, RethrowsTheErrorOfTheLowestTask) {
  const ScopedThreads use(3);
  for (const Index slow : {0, 1}) {
    const auto fail = [slow](Index i) {
      if (i == slow) std::this_thread::sleep_for(20ms);
      throw ValueError("task " + std::to_string(i));
    };
    EXPECT_ERROR(runs_at_once(3, fail), ValueError, "task 0");
  }
}

TEST(ThreadPool, WorkersRoundAsTheCallerDoes) {
  const ScopedThreads use(3);
  for (const int mode : {FE_TONEAREST, FE_UPWARD, FE_TONEAREST}) {
    std::atomic<int> rounded_up = 0;
    ASSERT_EQ(std::fesetround(mode), 0);
    EXPECT_TRUE(runs_at_once(3, [&](Index) {
      const volatile float tiny = 0x1p-30F;
      rounded_up += 1 + tiny > 1 ? 1 : 0;
    }));
    EXPECT_EQ(rounded_up, mode == FE_UPWARD ? 3 : 0);
  }
}

TEST(ThreadPool, NestedCallsFinish) {
  const ScopedThreads use(4);
  std::atomic<int> right = 0;
  parallel_for(16, [&](Index) { right += runs_each_task_once(16) ? 1 : 0; });
  EXPECT_EQ(right, 16);
}

TEST(ThreadPool, ServesSeveralCallersAtOnce) {
  const ScopedThreads use(3);
  std::atomic<int> right = 0;
  std::vector<std::thread> callers(4);
  for (std::thread& caller : callers) {
    caller = std::thread([&] {
      for (int round = 0; round < 500; ++round) right += runs_each_task_once(33) ? 1 : 0;
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(right, 2000);
}

// P-29 (b)
TEST(ThreadPool, WorksOnBothSidesOfAFork) {
  const ScopedThreads use(3);
  const Tensor ones = filled({200, 200}, 1);
  const auto works = [&] {
    return exact(matmul(ones, ones), filled({200, 200}, 200)) && runs_at_once(3);
  };
  ASSERT_TRUE(works());
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    alarm(60);
    _exit(works() ? 0 : 1);
  }
  EXPECT_TRUE(works());
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(ThreadPool, RefusesACountOutOfRange) {
  const ScopedThreads use(5);
  EXPECT_ERROR(set_threads(-1), ValueError, "got -1");
  EXPECT_ERROR(set_threads(1025), ValueError, "1 to 1024");
  EXPECT_EQ(threads(), 5);
}

}  // namespace
}  // namespace nybble::testing
