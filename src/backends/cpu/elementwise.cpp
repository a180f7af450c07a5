#include <algorithm>

#include "backends/cpu/loops.h"
#include "backends/cpu/run.h"
#include "backends/cpu/strided.h"

namespace nybble::cpu {
namespace {

// Loops take contiguous operands of at least 32 bits' precision; others pass through a buffer.
bool needs_buffer(const Run<void>& run) { return run.stride != 1 || is_half(run.dtype); }

// Runs `loop` over `operands`, of which the first is the output.
void run_loop(Loop loop, Arrays operands) {
  for_each_run(operands, [&](const Runs& runs, Index count) {
    constexpr Index kChunk = 512;
    alignas(64) std::byte buffers[kMaxOperands][kChunk * itemsize(DType::kComplex128)];
    const bool direct = std::none_of(runs.begin(), runs.begin() + operands.size(), needs_buffer);
    const Index chunk = direct ? count : kChunk;
    for (Index first = 0; first < count; first += chunk) {
      const Index size = std::min(chunk, count - first);
      const auto start = [first](const Run<void>& run) {
        return static_cast<std::byte*>(run.data) + first * run.stride * itemsize(run.dtype);
      };
      std::array<const void*, kMaxOperands> inputs{};
      for (std::size_t i = 1; i < operands.size(); ++i) {
        const Run<void>& run = runs[i];
        inputs[i - 1] = needs_buffer(run) ? buffers[i] : start(run);
        if (needs_buffer(run) && (run.stride != 0 || first == 0)) {
          convert({start(run), run.dtype, run.stride}, {buffers[i], widened(run.dtype)}, size);
        }
      }
      const Run<void>& out = runs[0];
      loop(inputs.data(), needs_buffer(out) ? buffers[0] : start(out), size);
      if (needs_buffer(out)) {
        convert({buffers[0], widened(out.dtype)}, {start(out), out.dtype, out.stride}, size);
      }
    }
  });
}

}  // namespace

void run(const primitive::Copy& /*params*/, Arrays in, Arrays out) {
  for_each_run(std::array{out[0], in[0]}, [](const Runs& runs, Index count) {
    convert({runs[1].data, runs[1].dtype, runs[1].stride}, runs[0], count);
  });
}

void run(const primitive::Unary& params, Arrays in, Arrays out) {
  run_loop(unary_loop(params.op, widened(in[0]->dtype)), std::array{out[0], in[0]});
}

void run(const primitive::Binary& params, Arrays in, Arrays out) {
  run_loop(binary_loop(params.op, widened(in[0]->dtype)), std::array{out[0], in[0], in[1]});
}

void run(const primitive::Select& /*params*/, Arrays in, Arrays out) {
  run_loop(select_loop(widened(out[0]->dtype)), std::array{out[0], in[0], in[1], in[2]});
}

}  // namespace nybble::cpu
