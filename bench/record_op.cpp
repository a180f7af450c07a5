// Prints the nanoseconds that it takes to run and record `y = y * x` on tracked tensors of four
// floats, in chains of a thousand, including their release. bench/op_overhead.py calls it.

#include <algorithm>
#include <chrono>
#include <iostream>
#include <vector>

#include "nybble/nybble.h"

int main() {
  constexpr int kChain = 1000;
  constexpr int kChains = 200;
  const nybble::Tensor x = nybble::variable(nybble::ones({4}));
  std::vector<double> times(kChains);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    {
      nybble::Tensor y = x;
      for (int i = 0; i < kChain; ++i) y = y * x;
    }
    time =
        std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  std::cout << times[kChains / 2] / kChain << '\n';
}
