#include "lm/adapter.h"

#include <cmath>

#include "nybble/ops/arrange.h"
#include "nybble/ops/shape.h"

namespace nybble {

std::vector<Tensor> Adapter::project(const Projections& projections, const Tensor& x) {
  std::vector<Tensor> results = projections(x);
  std::vector<std::pair<Tensor*, const LowRank*>> changed;
  std::vector<Tensor> firsts;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto found = changes.find(projections.names[i]);
    if (found == changes.end()) continue;
    changed.emplace_back(&results[i], &found->second);
    firsts.push_back(found->second.a);
  }
  if (changed.empty()) return results;
  // These products are bound by memory, so one for all reads `x`, and writes its gradient, once.
  const Tensor narrow = linear(x, firsts.size() == 1 ? firsts[0] : concatenate(firsts));
  for (Index first = 0; const auto& [result, change] : changed) {
    const Index end = first + change->a.shape(0);
    *result = matmul(slice(narrow, -1, first, end) * change->scale, transpose(change->b), *result);
    first = end;
  }
  return results;
}

double Adapter::scale_for(Index rank) const {
  return alpha / (is_rank_stabilized ? std::sqrt(rank) : static_cast<double>(rank));
}

}  // namespace nybble
