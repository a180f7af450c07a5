#include "lm/adapter.h"

#include <cmath>

#include "nybble/ops/shape.h"

namespace nybble {

std::vector<Tensor> Adapter::project(const Projections& projections, const Tensor& x) {
  std::vector<Tensor> results = projections(x);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto found = changes.find(projections.names[i]);
    if (found == changes.end()) continue;
    const auto& [a, b, scale] = found->second;
    results[i] = matmul(linear(x, a) * scale, transpose(b), results[i]);
  }
  return results;
}

double Adapter::scale_for(Index rank) const {
  return alpha / (is_rank_stabilized ? std::sqrt(rank) : static_cast<double>(rank));
}

}  // namespace nybble
