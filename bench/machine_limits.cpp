// Measures what no kernel can exceed on this machine, in GOPS or GB/s.
//
// Usage: machine_limits float32|int8|read_1gb|read_80mb THREADS

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <string_view>
#include <thread>
#include <vector>

#include "native_vectors.h"

namespace nybble::bench {
namespace {

constexpr int kTrials = 7;

// The shortest time in which all threads finish `work(thread)`. Noise only ever adds time.
template <class Work>
double best_seconds(int threads, const Work& work) {
  using Clock = std::chrono::steady_clock;
  auto best = Clock::duration::max();
  for (int trial = 0; trial < kTrials; ++trial) {
    const auto start = Clock::now();
    std::vector<std::thread> workers;
    workers.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) workers.emplace_back(work, thread);
    for (auto& worker : workers) worker.join();
    best = std::min(best, Clock::now() - start);
  }
  return std::chrono::duration<double>(best).count();
}

// Billions of operations a second, where `multiply_add(sum, a, b)` does two for each of `lanes`.
template <class Vector, class MultiplyAdd>
double peak_gops(int threads, int lanes, MultiplyAdd multiply_add) {
  // Enough independent sums to cover latency times ports, while all stay in registers.
#if defined(__aarch64__) || defined(__AVX512BW__)
  constexpr int kSums = 24;
#else
  constexpr int kSums = 12;
#endif
  constexpr int kSteps = 30'000'000;
  const double seconds = best_seconds(threads, [&](int) {
    Vector sums[kSums] = {};
    Vector a = Vector{} + 1;
    Vector b = a;
    conceal(b);
    for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 24
      for (auto& sum : sums) {
        conceal(a);
        sum = multiply_add(sum, a, b);
        conceal(sum);
      }
    }
  });
  return 2.0 * lanes * kSums * kSteps * threads / seconds / 1e9;
}

// Reads `count` vectors as several distant streams: one alone cannot keep memory busy.
template <std::size_t kStreams>
void read_streams(const Ints* data, std::size_t count) {
  const std::size_t length = count / kStreams;
  Ints sums[kStreams] = {};
  for (std::size_t i = 0; i < length; ++i) {
    for (std::size_t stream = 0; stream < kStreams; ++stream) {
      sums[stream] ^= data[stream * length + i];
    }
  }
  for (auto sum : sums) conceal(sum);
}

// Gigabytes a second, reading a buffer of `bytes` over and over with the best number of streams.
double read_bandwidth(int threads, std::size_t bytes) {
  const std::size_t share = bytes / sizeof(Ints) / threads;
  // In large pages, as the library keeps its weights.
  constexpr std::size_t kLargePage = 2 << 20;
  const std::size_t whole = (bytes / kLargePage + 1) * kLargePage;
  const std::unique_ptr<void, decltype(&std::free)> memory(std::aligned_alloc(kLargePage, whole),
                                                           std::free);
#ifdef MADV_HUGEPAGE
  madvise(memory.get(), whole, MADV_HUGEPAGE);
#endif
  // Written first, or every page would be the same page of zeros.
  auto* buffer = static_cast<Ints*>(memory.get());
  std::fill_n(buffer, share * threads, Ints{} + 1);
  const std::size_t passes = 1'000'000'000 / bytes;
  double best = 0;
  for (const auto read : {read_streams<1>, read_streams<4>, read_streams<8>}) {
    const double seconds = best_seconds(threads, [&](int thread) {
      for (std::size_t pass = 0; pass < passes; ++pass) read(&buffer[thread * share], share);
    });
    best = std::max(best, static_cast<double>(bytes * passes) / seconds / 1e9);
  }
  return best;
}

// 0 if there is no limit of that name.
double limit(std::string_view name, int threads) {
  if (name == "float32") {
    return peak_gops<Floats>(threads, kVectorBytes / 4,
                             [](Floats sum, Floats a, Floats b) { return sum + a * b; });
  }
  if (name == "int8") {
    return peak_gops<Ints>(threads, kVectorBytes,
                           [](Ints sum, Ints a, Ints b) { return add_byte_products(sum, a, b); });
  }
  if (name == "read_1gb") return read_bandwidth(threads, 1'000'000'000);
  return name == "read_80mb" ? read_bandwidth(threads, 80'000'000) : 0;
}

}  // namespace
}  // namespace nybble::bench

int main(int argc, char** argv) {
  const int threads = argc == 3 ? std::atoi(argv[2]) : 0;
  const double limit = threads > 0 ? nybble::bench::limit(argv[1], threads) : 0;
  if (limit == 0) {
    std::cerr << "usage: machine_limits float32|int8|read_1gb|read_80mb THREADS\n";
    return 2;
  }
  std::cout << limit << '\n';
}
