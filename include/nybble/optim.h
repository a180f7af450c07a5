#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "nybble/io.h"

// The optimizers follow PyTorch's formulas.
namespace nybble::optim {

/// The learning rate of a step. The first is step 0.
using Schedule = std::function<double(std::int64_t step)>;

/// Each rises evenly to `peak` over `warmup` steps. The last two then fall, to reach `floor` when
/// `steps` have been taken.
/// @throws ValueError for a negative argument.
Schedule constant_schedule(double peak, std::int64_t warmup = 0);
Schedule linear_schedule(double peak, std::int64_t steps, std::int64_t warmup = 0,
                         double floor = 0);
Schedule cosine_schedule(double peak, std::int64_t steps, std::int64_t warmup = 0,
                         double floor = 0);

/// Scales the gradients down until their 2-norm, all taken as one vector, is at most `max_norm`.
/// Returns the norm that they had. If that is not finite, they stay as they are.
double clip_gradients(const TensorMap& parameters, double max_norm);

/// Changes parameters in place, by the gradients that `backward` has left in them. It computes in
/// at least float32, and passes over a parameter that has no gradient.
class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  /// If a parameter's format refuses its new values, it and the later ones stay as they were.
  /// @throws ValueError if the learning rate is negative or not finite; ContextError inside
  /// `compile`.
  void step();
  void zero_grad() const;
  std::int64_t steps() const { return steps_; }

  /// With the parameters, this is all that it takes to go on to the same bits.
  TensorMap state() const;
  /// @throws ValueError or ShapeError, before anything changes, unless it is such an optimizer's.
  void load_state(const TensorMap& values);

  /// The learning rate. It may be changed between steps.
  Schedule lr;

 protected:
  /// What is kept for one parameter.
  struct Slot {
    std::string name;
    Tensor parameter;
    std::int64_t steps = 0;
    std::vector<Tensor> moments{};  ///< None before its first step.
  };

  Optimizer(const TensorMap& parameters, Schedule schedule, int moment_count);

 private:
  /// The parameter's next values, at step `slot.steps`, counted from 1. Replaces the moments.
  virtual Tensor next(Slot& slot, const Tensor& values, const Tensor& gradient,
                      double rate) const = 0;

  std::vector<Slot> slots_;
  int moment_count_;
  std::int64_t steps_ = 0;
};

struct SgdOptions {
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

class Sgd final : public Optimizer {
 public:
  Sgd(const TensorMap& parameters, Schedule schedule, const SgdOptions& options = {});
  Sgd(const TensorMap& parameters, double rate, const SgdOptions& options = {})
      : Sgd(parameters, constant_schedule(rate), options) {}

 private:
  Tensor next(Slot& slot, const Tensor& values, const Tensor& gradient, double rate) const override;

  SgdOptions options_;
};

struct AdamWOptions {
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0.01;
};

class AdamW final : public Optimizer {
 public:
  AdamW(const TensorMap& parameters, Schedule schedule, const AdamWOptions& options = {});
  AdamW(const TensorMap& parameters, double rate, const AdamWOptions& options = {})
      : AdamW(parameters, constant_schedule(rate), options) {}

 private:
  Tensor next(Slot& slot, const Tensor& values, const Tensor& gradient, double rate) const override;

  AdamWOptions options_;
};

}  // namespace nybble::optim
