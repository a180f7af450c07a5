#pragma once

#include <optional>

#include "lm/measure/windows.h"
#include "nybble/evaluate.h"

namespace nybble {

/// What a model makes of the scored half of a window, short of its output head: [1, tokens, width].
/// It is far smaller than the logits, and so can be kept.
Tensor scored_states(const Model& model, const Window& window, std::optional<Index> batch);

/// @throws ValueError unless both models mean the same by each id.
void check_same_vocabulary(const Model& model, const Model& reference);

/// Gathers the figures of an Evaluation, one window after another.
class Scorer {
 public:
  explicit Scorer(Model model, std::optional<Model> reference = {})
      : model_(std::move(model)), reference_(std::move(reference)) {}

  /// Takes the `scored_states` of the model, and of the reference if there is one.
  /// @throws ValueError if a model's logits are not finite.
  void add(const Window& window, const Tensor& states, const Tensor& reference_states = {});

  Evaluation result() const;

 private:
  /// A running mean and variance, by Welford's method.
  class Mean {
   public:
    void add(const Tensor& values);
    Index count() const { return count_; }
    double value() const { return mean_; }
    double standard_error() const;

   private:
    Index count_ = 0;
    double mean_ = 0;
    double squares_ = 0;
  };

  Model model_;
  std::optional<Model> reference_;
  Index windows_ = 0;
  Index context_ = 0;
  Mean loss_;
  Mean reference_loss_;
  Mean divergence_;
  Mean agreement_;
};

}  // namespace nybble
