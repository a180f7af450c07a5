#include <atomic>

#include "backends/cpu/blocked.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

// Counts the tasks of a product with no steps, each of which stores its first rows once.
class TaskCounter final : public cpu::Product {
 public:
  cpu::ByteRows rows_in_place() const override { return {&nothing_, 0}; }
  const void* load_panel(Index, Index, Index, std::byte* scratch) const override { return scratch; }

  void store(const cpu::OutputBlock& block, void* sums) const override {
    static thread_local const void* previous = nullptr;
    static thread_local cpu::OutputBlock last{};
    const bool continues = previous != nullptr && sums > previous &&
                           block.first_column == last.first_column &&
                           block.first_row == last.first_row + last.rows;
    if (!continues) ++tasks;
    previous = sums;
    last = block;
  }

  mutable std::atomic<Index> tasks = 0;

 private:
  std::byte nothing_{};
};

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
    const TaskCounter product;
    cpu::multiply_blocked(cpu::kernels().q4_0.integer.tile, {c.rows, c.outputs / cpu::kPanel, 0},
                          product);
    EXPECT_GE(product.tasks, 64) << c.why;
  }
}

}  // namespace
}  // namespace nybble::testing
