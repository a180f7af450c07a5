// What a failed allocation leaves of work in progress. tests/faults has the other faults.

#include <sys/wait.h>
#include <unistd.h>

#include <exception>
#include <new>

#include "io/failing_allocation.h"
#include "lm/tiny_model.h"
#include "nybble/finetune.h"
#include "support/compare.h"
#include "support/errors.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

TEST(FailedAllocation, InTheOutputHeadLeavesASessionAsItWas) {
  const ScopedThreads one(1);
  const Model model = TinyModel::llama().load();
  const std::vector<Token> ids = random_tokens(3);
  const Tensor want = Session(model).feed(ids);
  Session session(model);
  Tensor got;
  Index skipped = 0;
  for (; !got.defined(); ++skipped) {
    std::optional<FailingAllocation> failing;
    try {
      got = session.feed(ids, {}, [&](const Progress& /*after_the_layers*/) {
        failing.emplace(skipped);
        return true;
      });
    } catch (const std::bad_alloc&) {
      ASSERT_TRUE(session.tokens().empty()) << skipped;
    }
  }
  EXPECT_GT(skipped, 1);
  EXPECT_TRUE(same_bits(got, want));
}

class FailedTraining : public ::testing::Test {
 protected:
  enum Ending : std::uint8_t { kUnharmed, kStruck };

  FailedTraining() { TinyModel::llama().write(model); }

  Finetuning train(const TempFolder& output, const FinetuneOptions& with) const {
    return finetune(model.path().string(), data, output.path(), with);
  }

  // Fails an allocation after the first step. This is the whole life of a child process, since a
  // destructor that allocates ends it, which must lose no more than an exception does.
  [[noreturn]] void train_until(Index skipped, const TempFolder& output) const {
    std::set_terminate([] { _exit(kStruck); });
    std::optional<FailingAllocation> failing;
    FinetuneOptions with = options;
    with.on_step = [&](const TrainingStep& step) {
      if (step.step == 1) failing.emplace(skipped);
    };
    try {
      train(output, with);
    } catch (...) {
      _exit(kStruck);
    }
    _exit(FailingAllocation::has_struck() ? kStruck : kUnharmed);
  }

  ScopedThreads one{1};
  TempFolder model;
  std::filesystem::path data =
      model.write("data.txt", "The quick brown fox jumps over the lazy dog, again and again.");
  FinetuneOptions options{
      .rank = 2, .steps = 2, .examples = 1, .context = 8, .lr = 0.01, .resume = true};
};

TEST_F(FailedTraining, ResumesToTheBitsOfAnUnbrokenRun) {
  const auto adapter_in = [](const TempFolder& output) {
    return read_bytes(output.path() / "adapter_model.safetensors");
  };
  const TempFolder unbroken;
  const std::vector<double> losses = train(unbroken, options).losses;

  // The strides are short enough to land in the optimizer, which changes one tensor after another.
  int runs = 0;
  int status = 0;
  for (Index skipped = 100; runs == 0 || WEXITSTATUS(status) == kStruck; skipped += skipped / 8) {
    SCOPED_TRACE(skipped);
    const TempFolder output;
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) train_until(skipped, output);
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_TRUE(WIFEXITED(status)) << status;
    EXPECT_EQ(train(output, options).losses, losses);
    ASSERT_TRUE(adapter_in(output) == adapter_in(unbroken));
    ++runs;
  }
  EXPECT_EQ(WEXITSTATUS(status), int{kUnharmed});
  EXPECT_GT(runs, 10);
}

}  // namespace
}  // namespace nybble::testing
