// Usage: device_kernels DEVICE [REQUESTS REPLIES]
//
// Times kernels on a device and prints a table. Given two named pipes to torch_kernels.py, it takes
// turns with that and adds the ratio. On CUDA it also takes turns with cuBLASLt, if it finds that.

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <functional>
#include <iostream>
#include <sstream>

#include "cublas_product.h"
#include "nybble/nybble.h"

namespace {

using namespace nybble;
using Index = std::int64_t;

constexpr double kTurnSeconds = 0.1;

struct Case {
  std::string work;
  std::string type;  // A dtype or a format.
  Shape sizes;
};

struct Prepared {
  std::function<void()> run;
  double amount;  // Of operations or bytes.
  const char* unit;
  std::function<void()> by_cublas;
};

// Products are M, N, K. Attention is queries, keys, query heads, key heads, head size.
std::vector<Case> cases(Index large) {
  const Index half = large / 2;
  const Shape square = {large, large};
  const Shape gemm = {large, large, large};
  const Shape token = {1, 4 * large, large};
  const Shape prompt = {large / 8, large, large};
  const Shape heads = {half, half, large / 128, large / 256, 128};
  return {{"copy", "float32", {2 * large, 2 * large}},
          {"add", "float32", square},
          {"add", "float16", square},
          {"sum", "float32", square},
          {"softmax", "float32", square},
          {"rms_norm", "float32", square},
          {"linear", "float32", gemm},
          {"linear", "float16", gemm},
          {"linear", "bfloat16", gemm},
          {"linear_fp8", "fp8_e4m3", gemm},
          {"matmul", "int8", gemm},
          {"linear", "q4_0", prompt},
          {"linear_int8", "q4_0", prompt},
          {"linear", "float16", token},
          {"linear", "fp8_e4m3", token},
          {"linear", "q8_0", token},
          {"linear", "q4_0", token},
          {"linear", "q4_k", token},
          {"linear", "nvfp4", token},
          {"linear_int8", "q4_0", token},
          {"linear_int8", "q4_k", token},
          {"linear_int8", "nvfp4", token},
          {"attention", "float32", heads},
          {"attention_int8", "float32", heads},
          {"attention_backward", "float32", heads},
          {"attention", "float32", {1, 2 * large, heads[2], heads[3], 128}},
          {"quantize", "fp8_e4m3", square},
          {"quantize", "mxfp8", square},
          {"quantize", "nvfp4", square}};
}

class Workbench {
 public:
  explicit Workbench(Device device) : device_(device) {}

  Prepared prepare(const Case& c) {
    if (c.work.starts_with("linear") || c.work == "matmul") return product(c);
    if (c.work.starts_with("attention")) return attend(c);
    const Tensor x = values(c.sizes, c.work == "quantize" ? "float32" : c.type);
    const auto bytes = static_cast<double>(x.nbytes());
    if (c.work == "copy") return {[x] { x.copy(); }, 2 * bytes, "GB/s"};
    if (c.work == "add") return {[x, y = x.copy()] { x + y; }, 3 * bytes, "GB/s"};
    if (c.work == "sum") return {[x] { sum(x); }, bytes, "GB/s"};
    if (c.work == "softmax") return {[x] { softmax(x); }, 2 * bytes, "GB/s"};
    if (c.work == "rms_norm") return {[x] { rms_norm(x); }, 2 * bytes, "GB/s"};
    const Format format(c.type);
    const double reads = c.type == "mxfp8" ? 1 : 2;  // A tensor scale takes a pass of its own.
    return {[=] { quantize(x, format); },
            reads * bytes + static_cast<double>(format.nbytes(c.sizes)), "GB/s"};
  }

  // Runs are queued back to back, so that waiting for the device is not what is timed.
  double seconds_a_run(const std::function<void()>& run) const {
    for (Index count = 1;; count *= 2) {
      synchronize(device_);
      const auto start = std::chrono::steady_clock::now();
      for (Index i = 0; i < count; ++i) run();
      synchronize(device_);
      const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
      if (seconds.count() >= kTurnSeconds && count > 1)
        return seconds.count() / static_cast<double>(count);
    }
  }

 private:
  Tensor values(const Shape& shape, const std::string& type) {
    const Tensor x = uniform(rng_, shape) * 4 - 2;
    const bool is_dtype = type == "int8" || type.find("float") != std::string::npos;
    return (is_dtype ? x.cast(parse_dtype(type)) : quantize(x, type)).to(device_);
  }

  Prepared product(const Case& c) {
    const Index m = c.sizes[0];
    const Index k = c.sizes[2];
    const Tensor stored = values({c.sizes[1], k}, c.type);
    const Tensor w = stored.format() || m == 1 ? pack(stored) : stored;
    const Tensor x = values({m, k}, w.format() && c.work != "linear_fp8" ? "float32" : c.type);
    const double operations = 2 * static_cast<double>(m * w.size());
    const auto by_cublas = device_.name() == "cuda" && m > 1 ? cublas_product(x, stored) : nullptr;
    if (c.work == "matmul")
      return {[=] { matmul(x, transpose(w)); }, operations, "GOPS", by_cublas};
    const LinearOptions options{.activations = c.work == "linear_int8" ? Activations::kInt8
                                                                       : Activations::kFloat};
    const auto run = [=] { linear(x, w, options); };
    if (m == 1) return {run, static_cast<double>(w.nbytes()), "GB/s"};
    return {run, operations, "GOPS", by_cublas};
  }

  Prepared attend(const Case& c) {
    const Shape& s = c.sizes;
    const bool backward = c.work == "attention_backward";
    const auto heads = [&](Index length, Index count) {
      const Tensor x = values({1, length, count, s[4]}, c.type);
      return backward ? variable(x) : x;
    };
    const std::vector<Tensor> in = {heads(s[0], s[2]), heads(s[1], s[3]), heads(s[1], s[3])};
    const AttentionOptions options{
        .causal = true,
        .precision = c.work == "attention_int8" ? Precision::kInt8 : Precision::kFloat};
    const auto run = [=] {
      const Tensor y = attention(in[0], in[1], in[2], options);
      if (backward) grad(sum(y), in);
    };
    if (s[0] == 1) return {run, 2 * static_cast<double>(in[1].nbytes()), "GB/s"};
    // Over the visible half of the scores. The backward pass adds five products to the two.
    return {run, (backward ? 7 : 2) * static_cast<double>(s[0] * s[1] * s[2] * s[4]), "GOPS"};
  }

  Device device_;
  Rng rng_{1};
};

class Peer {
 public:
  Peer() = default;
  Peer(const char* requests, const char* replies) : requests_(requests), replies_(replies) {}

  // 0 if there is no peer, or it has no such kernel.
  double seconds_a_run(const std::string& request) {
    double seconds = 0;
    if (requests_ << request << '\n' << std::flush) replies_ >> seconds;
    return seconds;
  }

 private:
  std::ofstream requests_;
  std::ifstream replies_;
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void print_ratio(const std::vector<double>& ratios) {
  median(ratios) > 0 ? std::printf(" %11.2f", median(ratios)) : std::printf(" %11s", "");
}

// Bytes are those read and written, and `copy` is what their rate is compared with.
void measure(const Case& c, const Prepared& copy, Workbench& bench, Peer& peer, int rounds) {
  std::ostringstream name;
  name << c.work << ' ' << c.type;
  for (const Index size : c.sizes) name << ' ' << size;
  const Prepared prepared = bench.prepare(c);
  std::vector<double> ours(rounds);
  std::vector<double> to_copy(rounds);
  std::vector<double> to_cublas(rounds);
  std::vector<double> to_peer(rounds);
  for (int i = 0; i < rounds; ++i) {
    ours[i] = bench.seconds_a_run(prepared.run);
    if (std::string_view(prepared.unit) == copy.unit)
      to_copy[i] = prepared.amount / copy.amount * bench.seconds_a_run(copy.run) / ours[i];
    if (prepared.by_cublas) to_cublas[i] = bench.seconds_a_run(prepared.by_cublas) / ours[i];
    to_peer[i] = peer.seconds_a_run(name.str()) / ours[i];
  }
  std::printf("%-48s %10.2f %-5s", name.str().c_str(), 1e-9 * prepared.amount / median(ours),
              prepared.unit);
  for (const auto& ratios : {to_copy, to_cublas, to_peer}) print_ratio(ratios);
  std::cout << '\n' << std::flush;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 4) {
    std::cerr << "Usage: device_kernels DEVICE [REQUESTS REPLIES]\n";
    return 2;
  }
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));  // A peer that fails only loses its column.
  Peer peer = argc == 4 ? Peer(argv[2], argv[3]) : Peer();
  const Device device(argv[1]);
  std::cout << device.description() << '\n';
  if (device.is_software()) std::cout << "It runs on the CPU: these are not a GPU's speeds.\n";
  std::printf("%-48s %16s %11s %11s %11s\n", "Work", "Rate      ", "To a copy", "To cuBLASLt",
              "To PyTorch");
  Workbench bench(device);
  const std::vector<Case> all = cases(device.is_software() ? 256 : 4096);
  const Prepared copy = bench.prepare(all[0]);
  for (const Case& c : all) measure(c, copy, bench, peer, device.is_software() ? 1 : 5);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "device_kernels: " << error.what() << '\n';
  return 1;
}
