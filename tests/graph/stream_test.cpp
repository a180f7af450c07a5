#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "nybble/nybble.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/errors.h"
#include "support/reference.h"
#include "support/targets.h"
#include "tensor/streams.h"

namespace nybble::testing {
namespace {

// Holds up a stream until it is opened.
class Gate {
 public:
  explicit Gate(const Stream& stream) { stream.impl().submit({.after = {fence_}}, {}); }
  ~Gate() { open(); }

  void open() {
    fence_->is_open = true;
    fence_->is_open.notify_all();
  }

  /// Late enough that whoever fails to wait has gone ahead.
  void open_soon() {
    opener_ = std::jthread([this] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      open();
    });
  }

 private:
  struct Manual : Fence {
    bool is_done() const override { return is_open; }
    bool reach(bool /*wait*/) const override { return true; }
    std::shared_ptr<Failure> wait() const override {
      is_open.wait(false);
      return nullptr;
    }
    std::atomic<bool> is_open = false;
  };

  std::shared_ptr<Manual> fence_ = std::make_shared<Manual>();
  std::jthread opener_;
};

template <class Work>
auto on(const Stream& stream, const Work& work) {
  const StreamScope scope(stream);
  return work();
}

// (a i + b k + shift) % modulus, centred, over 64.
Tensor pattern(Index rows, Index a, Index b, Index shift, Index modulus) {
  const Tensor sums = reshape(arange(rows), {rows, 1}) * a + arange(4096) * b + shift;
  return ((remainder(sums, modulus) - modulus / 2) / 64).cast(DType::kFloat16);
}

NYBBLE_TARGET_SUITE(DeviceStream);

// G-30
TEST_P(DeviceStream, RunsUploadsKernelsAndDownloadsInOrder) {
  constexpr DType kHalf = DType::kFloat16;
  const Device device = target_device();
  const Index m = full_or(512, 16);
  const Index n = full_or(1024, 64);
  const Tensor lefts[] = {pattern(m, 31, 17, 0, 97), pattern(m, 31, 17, 19, 97)};
  const Tensor rights[] = {pattern(n, 13, 29, 0, 89), pattern(n, 13, 29, 23, 89)};
  const auto p1 = [n](Index i) {
    return static_cast<double>((19 * (i / n) + 7 * (i % n)) % 29 + 1) / 512;
  };
  const Tensor w = quantize(tabulate({768, n}, p1, kHalf), "int8");

  const Tensor left = zeros({m, 4096}, kHalf, device);
  const Tensor right = zeros({n, 4096}, kHalf, device);
  const Tensor a = zeros({m, n}, kHalf, device);
  const Tensor y = zeros({m, 768}, kHalf, device);
  Tensor downloads[2];
  const Stream stream(device);
  {
    const Gate gate(stream);
    const StreamScope scope(stream);
    for (int v = 0; v < 2; ++v) {
      assign(left, lefts[v].to(device));
      assign(right, rights[v].to(device));
      assign(a, linear(left, right));
      assign(y, linear(a, w));
      downloads[v] = y.copy().to("cpu");
    }
    EXPECT_FALSE(stream.record().is_done());
  }
  stream.synchronize();

  const Tensor waited = on(stream, [&] {
    const Tensor product = linear(lefts[1].to(device), rights[1].to(device));
    stream.synchronize();
    return linear(product, w);
  });
  EXPECT_TRUE(array_equal(downloads[1], waited.to("cpu")));
  for (int v = 0; v < 2; ++v) {
    const Tensor row = reference::linear(lefts[v][m - 1], rights[v]).cast(kHalf);
    EXPECT_TRUE(within_rel(downloads[v][m - 1], reference::linear(row, w), 2e-3));
  }
  EXPECT_FALSE(allclose(downloads[0], downloads[1]));
}

TEST_P(DeviceStream, RaisesAKernelsErrorAtTheNextWait) {
  const Stream stream(target_device());
  const Tensor x = counting({3});
  const Tensor bad = on(stream, [&] { return x[filled({1}, 2, DType::kInt64) * 2] + 1; });
  EXPECT_ERROR(bad.to("cpu").item<float>(), IndexError, "index 4");
  EXPECT_TRUE(exact(on(stream, [&] { return x * 2; }), {0, 2, 4}));
}

TEST(Stream, ReadingWaitsAndOperandsStayAlive) {
  const Stream stream;
  Gate gate(stream);
  std::atomic<bool> is_freed = false;
  const float values[] = {1, 2};
  const Tensor y =
      on(stream, [&] { return from_memory(values, {2}, {}, [&] { is_freed = true; }) * 3; });
  const Event event = stream.record();
  EXPECT_FALSE(event.is_done());
  EXPECT_FALSE(is_freed);
  gate.open_soon();
  EXPECT_EQ(y.as_span<float>()[1], 6);
  EXPECT_TRUE(event.is_done());
  EXPECT_TRUE(is_freed);
}

TEST(Stream, OthersWaitForItsReadsAndWrites) {
  const Stream stream;
  const Stream other;
  for (const bool is_inline : {true, false}) {
    const Tensor x = counting({2}, 1);
    const Tensor z = zeros({2});
    Gate gate(stream);
    const Tensor y = on(stream, [&] { return x * 2; });
    on(stream, [&] { z += 5; });
    gate.open_soon();
    std::optional<StreamScope> scope;
    if (!is_inline) scope.emplace(other);
    x += 100;
    EXPECT_TRUE(exact(y + z + x, {108, 111}));
  }
}

TEST(Stream, UnrelatedWorkDoesNotWaitUnlessAnEventSaysSo) {
  const Stream first;
  const Stream second;
  const Tensor x = ones({2});
  Gate gate(first);
  on(first, [&] { return x + 1; });
  EXPECT_TRUE(exact(on(second, [&] { return x + 2; }), {3, 3}));

  second.wait(first.record());
  on(second, [&] { return x + 3; });
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_FALSE(second.record().is_done());
  gate.open();
  second.synchronize();
  EXPECT_TRUE(first.record().is_done());
  EXPECT_TRUE(Event().is_done());
}

TEST(Stream, CopiesTheCallersMemoryAtOnce) {
  const Stream stream;
  Gate gate(stream);
  float values[] = {1, 2};
  const Tensor target = zeros({2});
  on(stream, [&] { assign(target, from_memory(values, {2})); });
  values[0] = 9;
  gate.open();
  EXPECT_TRUE(exact(target, {1, 2}));
}

TEST(Stream, AnErrorIsRaisedAtTheNextWaitAndStopsWhatCameBetween) {
  const Stream stream;
  const Tensor x = counting({3});
  const Tensor total = ones({1});
  const StreamScope scope(stream);
  const Tensor before = x + 1;
  const Event early = stream.record();
  const Tensor bad = x[tensor<Index>({Index{1} << 40})];
  total += bad;
  const Tensor skipped = x + 2;

  early.wait();
  EXPECT_ERROR(stream.synchronize(), IndexError, "outside axis 0");
  stream.synchronize();
  EXPECT_TRUE(exact(before, {1, 2, 3}));
  EXPECT_TRUE(exact(total += 1, {2}));
  // What was never computed has no values, now or later.
  EXPECT_ERROR(bad.item<float>(), IndexError, "outside axis 0");
  EXPECT_ERROR(skipped.data(), IndexError, "outside axis 0");
  const Tensor later = bad + 1;
  EXPECT_ERROR(stream.synchronize(), IndexError, "outside axis 0");
}

TEST(Stream, ReadingAnOperandTakesNoErrorFromItsOtherReaders) {
  const Stream stream;
  const Tensor x = counting({3});
  on(stream, [&] { return x[arange(7, 8)]; });
  EXPECT_THAT(x.to_vector<float>(), ::testing::ElementsAre(0, 1, 2));
  EXPECT_ERROR(stream.synchronize(), IndexError, "index 7");
}

TEST(Stream, AnErrorReachesTheStreamsThatDependOnIt) {
  const Stream first;
  const Stream second;
  const Tensor x = counting({3});
  const Graph graph =
      compile([&](const std::vector<Tensor>& i) { return std::vector{x[i[0]] + 1}; }, {arange(1)});
  const Tensor bad = on(first, [&] { return graph({arange(3, 4)})[0]; });
  on(second, [&] { return bad * 2; });
  EXPECT_ERROR(second.synchronize(), IndexError, "index 3");
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(exact(on(first, [&] { return graph({arange(2, 3)})[0]; }), {3}));
    EXPECT_TRUE(exact(graph({arange(1, 2)})[0], {2}));
  }
}

TEST(Stream, FinishesLongWorkFromSeveralThreadsBeforeItGoes) {
  const Tensor count = zeros({});
  Event last;
  {
    const Stream stream;
    const auto add = [&] {
      const StreamScope scope(stream);
      for (int i = 0; i < 600; ++i) count += 1;
    };
    std::thread other(add);
    add();
    other.join();
    last = stream.record();
  }
  EXPECT_TRUE(last.is_done());
  EXPECT_EQ(count.item<float>(), 1200);
}

TEST(Stream, RaisesInTheChildOfAFork) {  // P-29
  std::optional<Stream> stream(std::in_place);
  const Tensor x = on(*stream, [] { return ones({2}); });
  stream->synchronize();
  const pid_t child = fork();
  if (child == 0) {
    try {
      on(*stream, [&] { return x + 1; });
    } catch (const DeviceError&) {
      stream.reset();
      _exit(sum(x).item<float>() == 2 ? 0 : 2);
    }
    _exit(1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace nybble::testing
