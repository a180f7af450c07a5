#pragma once

#include <map>
#include <string>

#include "lm/network.h"
#include "nybble/ops/math.h"

namespace nybble {

/// The change scale * b * a to a matrix [N, K], in float32.
struct LowRank {
  Tensor product() const { return matmul(b, a) * scale; }

  Tensor a;  ///< [rank, K]
  Tensor b;  ///< [N, rank], with its rows in the model's order.
  double scale;
};

/// LoRA. It has no state but its tensors, so threads may share one.
class Adapter final : public Interceptor {
 public:
  Adapter() = default;
  Adapter(Adapter&& other) noexcept
      : changes(std::move(other.changes)),
        alpha(other.alpha),
        is_rank_stabilized(other.is_rank_stabilized) {}

  std::vector<Tensor> project(const Projections& projections, const Tensor& x) override;

  double scale_for(Index rank) const;

  std::map<std::string, LowRank> changes;  ///< By the name of the matrix.
  double alpha = 1;
  bool is_rank_stabilized = false;  ///< Whether alpha is divided by the root of the rank.
};

}  // namespace nybble
