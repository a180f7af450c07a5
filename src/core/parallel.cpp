#include "core/parallel.h"

#include <pthread.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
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

// How this thread rounds, and whether it flushes subnormals to zero. Other libraries change that,
// for the calling thread alone. fegetenv and fesetenv are too slow to call for each task.
#if defined(__x86_64__)
std::uint64_t float_mode() { return _mm_getcsr() & ~std::uint64_t{_MM_EXCEPT_MASK}; }
void set_float_mode(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
std::uint64_t float_mode() {
  std::uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
std::uint64_t float_mode() { return 0; }
void set_float_mode(std::uint64_t /*mode*/) {}
#endif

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
    float_mode_ = float_mode();
    first_failed_.store(count, std::memory_order_relaxed);
    unfinished_.store(count, std::memory_order_relaxed);
    unclaimed_ = count;
    work_.notify();
    run_tasks();
    // This waits for tasks, never for workers, so a worker without a core delays nothing.
    done_.wait([this] { return unfinished_ == 0; });

    const std::exception_ptr error = std::exchange(error_, nullptr);
    in_use_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  void run_task(Index index) {
    if (index > first_failed_) return;
    if (float_mode() != float_mode_) set_float_mode(float_mode_);
    try {
      (*task_)(index);
    } catch (...) {
      const std::scoped_lock lock(error_mutex_);
      if (index > first_failed_) return;
      first_failed_ = index;
      error_ = std::current_exception();
    }
  }

  void run_tasks() {
    for (Index left = unclaimed_; left > 0;) {
      // A claim keeps the job from ending, so only after one may its fields be read.
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      run_task(count_ - left);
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
  std::uint64_t float_mode_ = 0;         // The caller's.
  std::atomic<Index> first_failed_ = 0;  // `count_` while none has.
  std::atomic<bool> stopping_ = false;

  alignas(64) std::atomic<bool> in_use_ = false;
  int thread_count_ = 1;
  std::mutex error_mutex_;
  std::exception_ptr error_;
  std::vector<std::thread> workers_;
  alignas(64) WaitPoint work_;
  WaitPoint done_;
};

// Never destroyed, so kernels may run while a program exits. Not a local static, whose guard a fork
// on another thread could leave held.
constinit std::atomic<Pool*> current_pool = nullptr;

// The child of a fork has none of the pool's threads, and makes a new one.
[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { current_pool = nullptr; });

Pool& pool() {
  Pool* existing = current_pool;
  if (existing != nullptr) return *existing;
  auto fresh = std::make_unique<Pool>();
  return current_pool.compare_exchange_strong(existing, fresh.get()) ? *fresh.release() : *existing;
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
