#include "lm/quantize/merge.h"

#include "lm/adapter_files.h"
#include "lm/quantize/streamer.h"
#include "lm/rounding.h"
#include "nybble/nybble.h"

namespace nybble {

Merge::Merge(Outline& model, const std::filesystem::path& folder) {
  Streamer supplies_embedding(model);
  const Adapter adapter = read_adapter(folder, {*model.network, model.device, &supplies_embedding});
  for (StoredWeight& weight : model.weights) {
    const auto found = adapter.changes.find(weight.name());
    if (found == adapter.changes.end()) continue;
    const LowRank factors{found->second.a.to(Device()), found->second.b.to(Device()),
                          found->second.scale};
    changes_.emplace(&weight, Change{weight, factors});
    weight.type = DType::kFloat32;
    weight.read = [read = weight.read, factors] {
      return std::vector{read()[0].dequantize(DType::kFloat32) + factors.product()};
    };
  }
}

void Merge::note(const StoredWeight& weight, const WeightType& type, bool search,
                 std::span<const Tensor> moments, const std::vector<Tensor>& rounded) {
  const auto found = changes_.find(&weight);
  if (found == changes_.end()) return;
  const Tensor change = found->second.factors.product();
  const Tensor without = round_weight(found->second.before, type, search, moments)[0];
  const Tensor moved = rounded[0].dequantize(DType::kFloat32) - without.dequantize(DType::kFloat32);
  kept_ += sum(moved * change).item<double>();
  size_ += sum(square(change)).item<double>();
}

}  // namespace nybble
