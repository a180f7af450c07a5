#pragma once

#include <vector>

#include "lm/finetune/dataset.h"
#include "lm/model_impl.h"

namespace nybble {

/// The cross-entropy of examples' scored tokens, under a model with an adapter.
class Objective {
 public:
  /// Both must outlive this.
  Objective(const Model::Impl& model, Adapter& adapter, Index activation_bytes);

  /// The sum over the tokens. It is tracked unless recording is off.
  Tensor operator()(const Group& group) const;

 private:
  /// How many layers can keep their activations for the backward pass.
  Index kept_layers(Index tokens) const;

  const Model::Impl* model_;
  Adapter* adapter_;
  Index activation_bytes_;
};

}  // namespace nybble
