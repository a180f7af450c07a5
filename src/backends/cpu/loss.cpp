#include <algorithm>

#include "backends/cpu/kernels.h"
#include "backends/cpu/run.h"
#include "core/message.h"
#include "core/parallel.h"
#include "nybble/error.h"

namespace nybble::cpu {
namespace {

// Calls `body(row, logits, target)`, with null logits for a row that is ignored.
void for_each_row(Arrays in, Index ignore_index,
                  FunctionRef<void(Index, const float*, Index)> body) {
  const Index classes = in[0]->shape[1];
  parallel_ranges(in[0]->shape[0], classes, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      const Index target = in[1]->data<Index>()[row];
      if (target != ignore_index && (target < 0 || target >= classes)) {
        throw IndexError(message("cross_entropy: got target ", target, " for ", classes,
                                 " classes; expected one of them, or ", ignore_index,
                                 " to ignore the row"));
      }
      body(row, target == ignore_index ? nullptr : in[0]->data<float>() + row * classes, target);
    }
  });
}

}  // namespace

void run(const primitive::CrossEntropy& params, Arrays in, Arrays out) {
  const auto loss = kernels().cross_entropy;
  for_each_row(in, params.ignore_index, [&](Index row, const float* logits, Index target) {
    out[0]->data<float>()[row] = logits != nullptr ? loss(logits, in[0]->shape[1], target) : 0;
  });
}

void run(const primitive::CrossEntropyGradient& params, Arrays in, Arrays out) {
  const auto softmax = kernels().softmax;
  const Index classes = in[0]->shape[1];
  for_each_row(in, params.ignore_index, [&](Index row, const float* logits, Index target) {
    float* gradient = out[0]->data<float>() + row * classes;
    if (logits == nullptr) {
      std::fill_n(gradient, classes, 0.F);
      return;
    }
    softmax(logits, gradient, classes);
    gradient[target] -= 1;
    const float cotangent = in[2]->data<float>()[row];
    for (Index i = 0; i < classes; ++i) gradient[i] *= cotangent;
  });
}

}  // namespace nybble::cpu
