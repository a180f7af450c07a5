#pragma once

#include <map>
#include <string>
#include <vector>

#include "lm/measure/windows.h"
#include "lm/outline.h"

namespace nybble {

/// A product that a network made with one of its weights.
struct Product {
  /// The rows of `values` [..., n], which belongs with `x` or `y`, for each matrix of the weight.
  std::vector<Tensor> by_matrix(const Tensor& values) const;

  const StoredWeight* weight;
  Tensor x;
  Tensor y;
  std::vector<Index> counts;  ///< Of the rows that each matrix took.
  bool shares_x = false;      ///< With the product before it.
};

/// Runs an outline's network a stage at a time, reading the matrices as they are needed and noting
/// each product. The stages are the layers, and then the head.
class Streamer final : public Interceptor {
 public:
  explicit Streamer(const Outline& model) : model_(&model) {}

  Index head_stage() const { return model_->network->sizes().layers; }

  /// [1, tokens, width]
  Tensor embed(const Window& window);

  /// Only the weights of the latest stage are held. Unless `wants_logits`, the head notes its
  /// product without making it.
  Tensor run(Index stage, const Tensor& x, bool wants_logits = true);

  /// Of the latest run.
  const std::vector<Product>& products() const { return products_; }

  std::vector<Tensor> project(const Projections& projections, const Tensor& x) override;
  Tensor project_experts(const Experts& experts, const Tensor& x, const Tensor& counts) override;

  Tensor table(const std::string& name, const Tensor& held) override;

 private:
  static constexpr Index kEmbeddingStage = -1;

  void enter(Index stage);
  const Tensor& matrix(const std::string& name);

  const Outline* model_;
  Index stage_ = kEmbeddingStage;
  bool wants_logits_ = true;
  std::map<std::string, Tensor> matrices_;
  std::map<std::string, Experts> experts_;
  std::vector<Product> products_;
};

}  // namespace nybble
