#include "cuda/emulator/threads.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include "core/host_memory.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble::cuda::emulator {
namespace {

using boost::context::fiber;

constexpr int kMostThreads = 1024;
constexpr int kPoison = 0xFF;
constexpr int kCopyBytes = 16;

struct Copy {
  void* to;
  const void* from;
  int bytes;
  int group;
};

struct Thread {
  enum class State : std::uint8_t { kNew, kReady, kAtWarp, kAtBlock, kDone };

  State state = State::kDone;
  fiber own;  // While it waits.
  WarpStep step = nullptr;
  void* operands = nullptr;
  std::vector<Copy> copies;
  int groups = 0;
};

using State = Thread::State;

// Runs one block at a time. Most threads never wait, so a fiber takes one after another, and
// another fiber is needed only when one does.
class Scheduler {
 public:
  void run_block(int count, FunctionRef<void()> body) {
    count_ = count;
    body_ = &body;
    for (Thread& thread : threads()) thread.state = State::kNew;
    do {
      for (int warp = 0; warp < count / kWarp; ++warp) run_warp(in_order(warp, count / kWarp));
    } while (pass_barrier());
  }

  template <class T>
  T in_order(T i, T count) const {
    return is_reversed_ ? count - 1 - i : i;
  }

  Thread& current() { return threads_[place.thread]; }

  void wait(State state) {
    current().state = state;
    scheduler_ = std::move(scheduler_).resume();
  }

  bool meet_block(bool condition) {
    gathering_ = gathering_ || condition;
    wait(State::kAtBlock);
    return gathered_;
  }

  const char* failure = nullptr;

 private:
  std::span<Thread> threads() { return std::span(threads_).first(count_); }

  // Makes the next lane of the warp the current thread, if there is one.
  bool take_lane(bool only_new) {
    if (next_lane_ == kWarp) return false;
    const int index = warp_ * kWarp + in_order(next_lane_, kWarp);
    if (only_new && threads_[index].state != State::kNew) return false;
    ++next_lane_;
    place.thread = index;
    return true;
  }

  fiber idle_fiber() {
    if (!idle_.empty()) {
      fiber taken = std::move(idle_.back());
      idle_.pop_back();
      return taken;
    }
    constexpr std::size_t kStackBytes = 128 << 10;
    return {std::allocator_arg, boost::context::protected_fixedsize_stack(kStackBytes),
            [this](fiber&& scheduler) -> fiber {
              scheduler_ = std::move(scheduler);
              for (;;) {
                do {
                  current().copies.clear();
                  (*body_)();
                  current().state = State::kDone;
                } while (take_lane(/*only_new=*/true));
                scheduler_ = std::move(scheduler_).resume();
              }
            }};
  }

  void resume_current() {
    fiber running = current().state == State::kNew ? idle_fiber() : std::move(current().own);
    running = std::move(running).resume();
    if (current().state == State::kDone) {
      idle_.push_back(std::move(running));
    } else {
      current().own = std::move(running);
    }
  }

  void run_warp(int warp) {
    warp_ = warp;
    const std::span lanes = threads().subspan(warp * kWarp, kWarp);
    for (;;) {
      for (next_lane_ = 0; take_lane(/*only_new=*/false);) {
        if (current().state <= State::kReady) resume_current();
      }
      const auto waiting = std::ranges::count(lanes, State::kAtWarp, &Thread::state);
      if (waiting == 0) return;
      std::array<void*, kWarp> operands{};
      std::ranges::transform(lanes, operands.begin(), &Thread::operands);
      if (waiting == kWarp && std::ranges::count(lanes, lanes[0].step, &Thread::step) == kWarp) {
        lanes[0].step(operands);
      } else {
        failure = "only some lanes of a warp came to one of its instructions";
      }
      release(lanes, State::kAtWarp);
    }
  }

  bool pass_barrier() {
    const auto waiting = std::ranges::count(threads(), State::kAtBlock, &Thread::state);
    if (waiting != 0 && waiting != count_)
      failure = "only some threads of a block came to a barrier";
    gathered_ = std::exchange(gathering_, false);
    release(threads(), State::kAtBlock);
    return waiting != 0;
  }

  static void release(std::span<Thread> threads, State waiting) {
    for (Thread& thread : threads) {
      if (thread.state == waiting) thread.state = State::kReady;
    }
  }

  bool is_reversed_ = std::getenv("NYBBLE_CUDA_REVERSED") != nullptr;
  std::array<Thread, kMostThreads> threads_;
  std::vector<fiber> idle_;
  fiber scheduler_;
  const FunctionRef<void()>* body_ = nullptr;
  int count_ = 0;
  int warp_ = 0;
  int next_lane_ = 0;
  bool gathering_ = false;
  bool gathered_ = false;
};

Scheduler& scheduler() {
  static auto* const kScheduler = new Scheduler;  // Its fibers never end.
  return *kScheduler;
}

}  // namespace

void run_grid(Index blocks, int threads, std::size_t shared_bytes,
              FunctionRef<void(std::byte*)> body) {
  const HostMemory shared(static_cast<Index>(shared_bytes));
  for (Index block = 0; block < blocks; ++block) {
    place.block = scheduler().in_order(block, blocks);
    std::memset(shared.data(), kPoison, shared_bytes);
    scheduler().run_block(threads, [&] { body(shared.data()); });
    if (const char* reason = std::exchange(scheduler().failure, nullptr))
      throw DeviceError(message("cuda: queued work failed: ", reason));
  }
}

bool meet_block(bool condition) { return scheduler().meet_block(condition); }

void meet_warp(WarpStep step, void* operands) {
  Thread& thread = scheduler().current();
  thread.step = step;
  thread.operands = operands;
  scheduler().wait(State::kAtWarp);
}

void start_copy(void* to, const void* from, int bytes) {
  if ((reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from)) %
          kCopyBytes !=
      0)
    fault("an asynchronous copy is not aligned");
  std::memset(to, kPoison, kCopyBytes);
  Thread& thread = scheduler().current();
  thread.copies.push_back({to, from, bytes, thread.groups});
}

void end_copy_group() { ++scheduler().current().groups; }

void await_copies(int pending_groups) {
  Thread& thread = scheduler().current();
  std::erase_if(thread.copies, [&](const Copy& copy) {
    if (copy.group >= thread.groups - pending_groups) return false;
    std::memset(copy.to, 0, kCopyBytes);
    std::memcpy(copy.to, copy.from, copy.bytes);
    return true;
  });
}

void fault(const char* reason) { scheduler().failure = reason; }

}  // namespace nybble::cuda::emulator
