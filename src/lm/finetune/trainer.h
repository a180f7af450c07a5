#pragma once

#include <exception>

#include "core/function_ref.h"
#include "lm/finetune/objective.h"
#include "nybble/optim.h"

namespace nybble {

/// An adapter that changes nothing yet.
/// @throws ValueError for a target that names no matrix.
Adapter new_adapter(const Model::Impl& model, const FinetuneOptions& options);

/// Takes steps on an adapter, together with the other ranks.
///
/// The ranks take a step's groups in turn, and gradients are added in float64. So the number of
/// ranks changes a sum by far less than float32 shows.
class Trainer {
 public:
  /// Both must outlive this.
  Trainer(const Model::Impl& model, Adapter& adapter, const FinetuneOptions& options, Index steps);

  /// Both give the mean loss of the scored tokens. `poll` is called before each forward pass. If
  /// that or anything else throws on one rank, every rank throws, and nothing has changed. The same
  /// holds if the loss is not finite, which is a `Diverged`.
  double differentiate(const Group& examples, FunctionRef<void()> poll);
  double measure(const Group& examples, FunctionRef<void()> poll) const;

  /// Takes a step by what `differentiate` found. If that fails, the state is part old and part new.
  void update();

  /// The adapter's tensors and the optimizer's.
  TensorMap state() const;
  void load_state(TensorMap state);

  Index parameter_count() const { return parameter_count_; }

  class Diverged : public std::exception {};

 private:
  /// Calls `loss_of` for the groups of this rank, and gives the mean over the tokens of all.
  double over_ranks(const Group& examples, FunctionRef<void()> poll,
                    FunctionRef<double(const Group&)> loss_of) const;

  Objective objective_;
  TensorMap parameters_;
  optim::AdamW optimizer_;
  Device device_;
  Index batch_;
  double clip_;
  Index parameter_count_ = 0;
};

}  // namespace nybble
