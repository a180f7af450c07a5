#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "nybble/delayed_scaling.h"
#include "nybble/quantize.h"

// Training in low precision. docs/training.md lists each recipe's operands.
namespace nybble::nn {

struct RecipeOptions {
  /// FP8: whether gradients are E5M2 and not E4M3. The default is so for "delayed" and "current".
  std::optional<bool> hybrid;
  /// "delayed": as in DelayedScalingOptions.
  std::int64_t history = 1024;
  std::int64_t margin = 0;
  AmaxAlgorithm algorithm = AmaxAlgorithm::kMax;
  /// "delayed": each amax is the largest of all ranks, which must then run the same layers.
  bool reduce_amax = true;
  /// "nvfp4": the transform of the weight gradient's operands, and the rounding of gradients, which
  /// draws from `default_rng`.
  bool hadamard = true;
  bool stochastic = true;
};

/// How a linear layer rounds the operands of its three products. Weights, biases and results stay
/// in their own precision.
class Recipe {
 public:
  /// TransformerEngine's "delayed", "current", "blockwise", "mxfp8" or "nvfp4"; or "bfloat16".
  /// @throws ValueError for another name, or an option out of range.
  explicit Recipe(std::string_view name, const RecipeOptions& options = {});

  /// Rounds only the weights, as they will be when the model is quantized.
  static Recipe quantization_aware(Format format, const QuantizeOptions& options = {});

  std::string_view name() const;

  struct Impl;

 private:
  friend class Autocast;
  explicit Recipe(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

/// Until the end of the scope, this thread's linear layers follow `recipe`, or none. So does the
/// backward pass of what they compute, wherever that runs.
class Autocast {
 public:
  explicit Autocast(const std::optional<Recipe>& recipe);
  ~Autocast();
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;

 private:
  std::shared_ptr<const void> previous_;
};

/// `linear` under the recipe in force, for a layer of your own.
///
/// `scaling` is the layer's state for "delayed". Give it as an empty tensor, keep it and save it:
/// it grows at its first use, and moves on with each use. Under NoGrad it is only read.
Tensor autocast_linear(const Tensor& x, const Tensor& w, const std::optional<Tensor>& bias,
                       const Tensor& scaling);

/// A mixture of SwiGLU experts, under the recipe in force.
///
/// Each row of `x` [..., D] goes to the `chosen` experts with its highest `scores` [..., E], whose
/// results are weighed by the softmax of those. `gate` and `up` are [E, H, D], and
/// `down` is [E, D, H].
Tensor autocast_experts(const Tensor& x, const Tensor& scores, std::int64_t chosen,
                        const Tensor& gate, const Tensor& up, const Tensor& down,
                        const Tensor& scaling);

}  // namespace nybble::nn
