#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "lm/checkpoint.h"
#include "lm/weights.h"
#include "nybble/ops/attention.h"
#include "nybble/ops/layers.h"

namespace nybble {

/// Stands between an architecture and its products with weights, to watch or change them.
class Interceptor {
 public:
  Interceptor() = default;
  Interceptor(const Interceptor&) = delete;
  Interceptor& operator=(const Interceptor&) = delete;
  virtual ~Interceptor() = default;

  /// Takes the place of `projections(x)`.
  virtual std::vector<Tensor> project(const Projections& projections, const Tensor& x) = 0;

  /// Takes the place of `experts(x, counts)`.
  virtual Tensor project_experts(const Experts& experts, const Tensor& x, const Tensor& counts) {
    return experts(x, counts);
  }

  /// Takes the place of the embedding `held`.
  virtual Tensor table(const std::string& /*name*/, const Tensor& held) { return held; }
};

/// What the layers of one forward pass share. An architecture reaches its weight matrices and its
/// keys only through this, so that the same code generates, calibrates and trains.
struct Pass {
  Tensor positions;                  ///< [S]
  std::optional<RopeAngles> angles;  ///< Of those positions, if the architecture rotates.
  /// One for each layer. Without them, tokens see only those of this pass, and can be tracked.
  std::span<KvCache> caches;
  Interceptor* interceptor = nullptr;

  std::vector<Tensor> project(const Projections& projections, const Tensor& x) const {
    return interceptor != nullptr ? interceptor->project(projections, x) : projections(x);
  }

  Tensor project(const Experts& experts, const Tensor& x, const Tensor& counts) const {
    return interceptor != nullptr ? interceptor->project_experts(experts, x, counts)
                                  : experts(x, counts);
  }

  /// The float32 rows of the embedding.
  Tensor look_up(const Weights::Vocabulary& vocabulary, const Tensor& ids) const;

  /// Causal attention with merged heads. `q` may hold only the last positions of `k` and `v`.
  Tensor attend(Index layer, const Tensor& q, const Tensor& k, const Tensor& v,
                std::optional<Index> window = {}) const;
};

/// An architecture with its weights: an embedding, a stack of layers and an output head.
class Network {
 public:
  struct Sizes {
    Index layers;
    Index context;
    Index vocabulary;
    bool has_experts = false;
  };

  explicit Network(const Sizes& sizes) : sizes_(sizes) {}
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  virtual ~Network() = default;

  const Sizes& sizes() const { return sizes_; }

  /// A pass over `count` positions from `first`.
  Pass pass(Index first, Index count, Device device) const;

  /// `ids` [B, S] as hidden states [B, S, width].
  virtual Tensor embed(const Pass& pass, const Tensor& ids) const = 0;
  /// Runs one layer on `x`, and returns the last `kept` positions.
  virtual Tensor layer(const Pass& pass, Index index, const Tensor& x, Index kept) const = 0;
  /// What the output matrix multiplies, given the last layer's result.
  virtual Tensor normalize(const Tensor& x) const = 0;
  virtual const Projections& output() const = 0;
  /// Whether transformers holds the layers' matrices as [inputs, outputs].
  virtual bool has_conv1d() const { return false; }

  /// The logits [B, S, vocabulary] of the last layer's result.
  Tensor head(const Pass& pass, const Tensor& x) const {
    return pass.project(output(), normalize(x))[0];
  }

  /// What the layers make of the last `wanted` positions, for `head` to take.
  Tensor states(const Pass& pass, const Tensor& ids, Index wanted) const;

  /// The layers' matrices by name, without experts and routers.
  std::map<std::string, LayerMatrix> matrices;

 private:
  /// None unless the architecture uses RoPE.
  virtual std::vector<double> frequencies() const { return {}; }

  Sizes sizes_;
};

}  // namespace nybble
