#include "core/parallel.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "core/ascii.h"
#include "core/message.h"
#include "core/processor.h"
#include "nybble/device.h"
#include "nybble/error.h"

namespace nybble {
namespace {

constexpr int kMaxThreads = 1024;

// Long enough to span the serial work between a model's kernels, sampling included.
constexpr std::chrono::microseconds kSpinTime{1000};

// Polls `ready` for kSpinTime at most. Yielding lets the thread that we wait for run when there
// are more threads than cores.
template <class Ready>
bool spin_until(const Ready& ready) {
  if (ready()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (std::chrono::steady_clock::now() < deadline) {
    for (int i = 0; i < 1024; ++i) {
      if (ready()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("isb");
#endif
    }
    std::this_thread::yield();
  }
  return false;
}

// A place where threads wait for a condition on atomics: they spin briefly, then sleep.
class WaitPoint {
 public:
  template <class Ready>
  void wait(const Ready& ready) {
    while (!spin_until(ready)) {
      std::unique_lock lock(mutex_);
      ++sleepers_;
      // Whoever wakes goes back to spinning even if it came too late: more work usually follows.
      if (!ready()) wake_.wait(lock);
      --sleepers_;
    }
  }

  void notify() {
    if (sleepers_ == 0) return;
    const std::scoped_lock lock(mutex_);
    wake_.notify_all();
  }

 private:
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

class Pool {
 public:
  // Returns false, having run nothing, if the pool is in use.
  bool try_run(int thread_count, Index count, FunctionRef<void(Index)> task) {
    if (in_use_.exchange(true, std::memory_order_acquire)) return false;
    if (thread_count != thread_count_) resize(thread_count);

    task_ = &task;
    count_ = count;
    unfinished_.store(count, std::memory_order_relaxed);
    unclaimed_ = count;
    work_.notify();
    run_tasks();
    // This waits for tasks, never for workers, so a worker without a core delays nothing.
    done_.wait([this] { return unfinished_ == 0; });

    const std::exception_ptr error = std::exchange(error_, nullptr);
    failed_.store(false, std::memory_order_relaxed);
    in_use_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  void run_tasks() {
    for (Index left = unclaimed_; left > 0;) {
      // A claim keeps the job from ending, so only after one may its fields be read.
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      try {
        if (!failed_) (*task_)(count_ - left);
      } catch (...) {
        if (!failed_.exchange(true)) error_ = std::current_exception();
      }
      if (--unfinished_ == 0) done_.notify();
      left = unclaimed_;
    }
  }

  void serve() {
    while (!stopping_) {
      work_.wait([this] { return unclaimed_ > 0 || stopping_; });
      run_tasks();
    }
  }

  void resize(int thread_count) noexcept {
    stopping_ = true;
    work_.notify();
    for (std::thread& worker : workers_) worker.join();
    workers_.clear();
    stopping_ = false;
    thread_count_ = thread_count;
    try {
      for (int i = 1; i < thread_count; ++i) workers_.emplace_back([this] { serve(); });
    } catch (const std::exception&) {
      return;  // The system allows no more threads. Those that started give the same results.
    }
  }

  // What a worker needs for a claim shares one cache line.
  alignas(64) std::atomic<Index> unclaimed_ = 0;
  std::atomic<Index> unfinished_ = 0;
  const FunctionRef<void(Index)>* task_ = nullptr;
  Index count_ = 0;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> stopping_ = false;

  alignas(64) std::atomic<bool> in_use_ = false;
  int thread_count_ = 1;
  std::exception_ptr error_;
  std::vector<std::thread> workers_;
  alignas(64) WaitPoint work_;
  WaitPoint done_;
};

// The pool is never destroyed, so kernels may run while a program exits. The child of a fork has
// none of its threads, and builds a new one over it.
Pool& pool() {
  static Pool* const instance = [] {
    pthread_atfork(nullptr, nullptr, [] { new (&pool()) Pool; });
    return new Pool;
  }();
  return *instance;
}

int default_threads() {
  const char* variable = std::getenv("NYBBLE_THREADS");
  const std::string_view text = trim(variable != nullptr ? variable : "");
  if (text.empty()) return usable_cores();
  int count = 0;
  const char* end = std::from_chars(text.begin(), text.end(), count).ptr;
  if (end != text.end() || count < 1 || count > kMaxThreads) {
    throw ValueError(message("NYBBLE_THREADS is '", text, "'; expected 1 to ", kMaxThreads));
  }
  return count;
}

std::atomic<int> chosen_threads = 0;

}  // namespace

void set_threads(int count) {
  if (count < 0 || count > kMaxThreads) {
    throw ValueError(message("set_threads: got ", count, "; expected 1 to ", kMaxThreads,
                             ", or 0 for the default"));
  }
  chosen_threads = count;
}

int threads() {
  if (const int count = chosen_threads.load(std::memory_order_relaxed); count != 0) return count;
  static const int kDefault = default_threads();
  return kDefault;
}

void parallel_for(Index count, FunctionRef<void(Index)> task) {
  if (count > 1 && threads() > 1 && pool().try_run(threads(), count, task)) return;
  for (Index i = 0; i < count; ++i) task(i);
}

void parallel_ranges(Index count, Index item_cost, FunctionRef<void(Index, Index)> body) {
  constexpr Index kTaskCost = 16384;
  constexpr Index kTasksPerThread = 8;
  const Index smallest = ceil_div(kTaskCost, std::max<Index>(item_cost, 1));
  if (count <= smallest) {
    if (count > 0) body(0, count);
    return;
  }
  const Index size = std::max(smallest, ceil_div(count, threads() * kTasksPerThread));
  parallel_for(ceil_div(count, size),
               [&](Index task) { body(task * size, std::min(count, (task + 1) * size)); });
}

}  // namespace nybble
