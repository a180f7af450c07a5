#include "lm/outline.h"

#include <algorithm>

#include "lm/load.h"

namespace nybble {

Outline::Outline(const std::filesystem::path& model_path, Device on)
    : device(on), checkpoint(open_checkpoint(model_path)), path(checkpoint.path) {
  network =
      load_network(path, checkpoint, {.device = on}, info, [this](const StoredWeight& weight) {
        weights.push_back(weight);
        return weight.role == StoredWeight::Role::kFloats ? weight.read() : std::vector<Tensor>();
      });
}

const StoredWeight& Outline::weight(const std::string& name) const {
  return *std::ranges::find(weights, name, &StoredWeight::name);
}

}  // namespace nybble
