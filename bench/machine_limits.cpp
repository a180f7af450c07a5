// Measures what no kernel can exceed on this machine, and prints it as JSON.
//
// Usage: machine_limits THREADS

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <iostream>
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
  // Written first, or every page would be the same page of zeros.
  const std::vector<Ints> buffer(share * threads, Ints{} + 1);
  const std::size_t passes = 2'000'000'000 / bytes;
  double best = 0;
  for (const auto read : {read_streams<1>, read_streams<4>, read_streams<8>}) {
    const double seconds = best_seconds(threads, [&](int thread) {
      for (std::size_t pass = 0; pass < passes; ++pass) read(&buffer[thread * share], share);
    });
    best = std::max(best, static_cast<double>(bytes * passes) / seconds / 1e9);
  }
  return best;
}

void print_limits(int threads) {
  const double float32 = peak_gops<Floats>(
      threads, kVectorBytes / 4, [](Floats sum, Floats a, Floats b) { return sum + a * b; });
  const double int8 = peak_gops<Ints>(
      threads, kVectorBytes, [](Ints sum, Ints a, Ints b) { return add_byte_products(sum, a, b); });
  std::cout << R"({"float32_gops": )" << float32;
  std::cout << R"(, "int8_gops": )" << int8;
  std::cout << R"(, "int8_method": ")" << kInt8Method << '"';
  std::cout << R"(, "read_1gb_gb_per_second": )" << read_bandwidth(threads, 1'000'000'000);
  std::cout << R"(, "read_80mb_gb_per_second": )" << read_bandwidth(threads, 80'000'000) << "}\n";
}

}  // namespace
}  // namespace nybble::bench

int main(int argc, char** argv) {
  const int threads = argc == 2 ? std::atoi(argv[1]) : 0;
  if (threads < 1) {
    std::cerr << "usage: machine_limits THREADS\n";
    return 2;
  }
  nybble::bench::print_limits(threads);
}
