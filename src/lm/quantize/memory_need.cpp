#include "lm/quantize/memory_need.h"

#include <algorithm>

#include "core/message.h"
#include "core/shapes.h"
#include "lm/mix.h"
#include "lm/quantize/calibration.h"

namespace nybble {

std::string memory_notice(const Outline& model, std::span<const Window> windows, Index output_bytes,
                          bool has_budget) {
  constexpr Index kFloat = sizeof(float);
  constexpr Index kProgram = 100'000'000;
  const Index layers = model.network->sizes().layers;
  Index width = 0;
  Index stored = 0;
  Index largest = 0;  // What rounding one weight takes: float32 copies of it and of its moments.
  Index moments = 0;
  Index columns = 0;
  for (const StoredWeight& weight : model.weights) {
    if (weight.role == StoredWeight::Role::kFloats) continue;
    const Index inputs = weight.shape.back();
    const Index matrices = weight.shape.size() == 3 ? weight.shape[0] : 1;
    stored += bytes_as(weight, weight.type);
    largest = std::max(largest, kFloat * (2 * element_count(weight.shape) + 4 * inputs * inputs));
    if (weight.is_looked_up()) width = inputs;
    moments += kFloat * matrices * inputs * inputs;
    columns += inputs;
  }

  const Index tokens = windows.empty() ? kWrittenTokens : token_count(windows);
  const Index one_layer = (stored + moments) / layers + largest;
  Index most = one_layer + kFloat * tokens * width + output_bytes;
  if (has_budget) {
    const Index judged = std::min(tokens, TrialWindows::kJudgedTokens);
    most = std::max(most, one_layer + kFloat * judged * (layers * width + 2 * columns / layers));
    // Writing text takes the whole model, and a cache of 16-bit keys and values.
    if (windows.empty()) most = std::max(most, stored + 2 * 2 * tokens * layers * width);
  }
  return message("This needs about ", round_up((kProgram + most) / 1'000'000, 50), " MB of memory");
}

}  // namespace nybble
