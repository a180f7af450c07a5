#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>

#include "nybble/io.h"
#include "nybble/recipe.h"

// Layers. Their weights start as in PyTorch, from `default_rng`, in float32 on the CPU.
namespace nybble::nn {

/// Named tensors. A copy of a module shares them. Replace one with `set_data`, since assigning to a
/// member does not change what the module lists.
///
///     struct Block : nn::Module {
///       nn::RmsNorm norm = add("norm", nn::RmsNorm(64));
///       nn::Mlp mlp = add("mlp", nn::Mlp(64, 256));
///       Tensor operator()(const Tensor& x) const { return x + mlp(norm(x)); }
///     };
class Module {
 public:
  /// Those that are trained. One that has several names is listed once.
  TensorMap parameters() const;
  /// All that has to be saved: frozen tensors and each layer's `scaling` too.
  TensorMap state() const;
  /// As `nn::load_state`.
  void load_state(const TensorMap& values) const;

  /// Stops the training of every parameter.
  void freeze() const;
  /// Moves every tensor or, if it raises, none.
  void to(Device device) const;

 protected:
  /// These return what they are given.
  /// @throws ValueError if the name is taken.
  Tensor add(const std::string& name, const Tensor& tensor);
  template <std::derived_from<Module> Child>
  Child add(const std::string& name, Child child) {
    const std::string prefix = name + ".";
    for (const auto& [own, tensor] : child.Module::tensors_) add(prefix + own, tensor);
    return child;
  }

 private:
  TensorMap tensors_;
};

/// Gives each of `targets` a copy of the value of its name, on its own device. A plain value takes
/// its target's dtype or format, and a quantized one keeps its own. An empty target takes any
/// shape. It needs no value, and nor does a layer's `scaling`, which then starts again.
///
/// @throws ValueError for a name that only one side has; ShapeError. Nothing has then changed.
void load_state(const TensorMap& targets, const TensorMap& values);

/// x [..., inputs] to [..., outputs], under the recipe in force.
struct Linear : Module {
  Linear(std::int64_t inputs, std::int64_t outputs, bool has_bias = true);
  Tensor operator()(const Tensor& x) const { return autocast_linear(x, weight, bias, scaling); }

  Tensor weight;
  std::optional<Tensor> bias;
  Tensor scaling;
};

/// A frozen layer, plus a trained change of low rank: alpha / rank * b * a.
struct Lora : Module {
  /// Freezes `layer`, whose weight may be quantized. `alpha` is twice the rank by default.
  Lora(const Linear& layer, std::int64_t rank, std::optional<double> alpha = {});
  Tensor operator()(const Tensor& x) const;
  /// The weight that gives the same without the adapter, in float32.
  Tensor merged() const;

  Linear base;
  Tensor a;
  Tensor b;
  double scale;
};

struct Embedding : Module {
  Embedding(std::int64_t count, std::int64_t width);
  Tensor operator()(const Tensor& ids) const;

  Tensor weight;
};

struct RmsNorm : Module {
  explicit RmsNorm(std::int64_t width, double epsilon = 1e-5);
  Tensor operator()(const Tensor& x) const;

  Tensor weight;
  double eps;
};

struct LayerNorm : Module {
  explicit LayerNorm(std::int64_t width, double epsilon = 1e-5);
  Tensor operator()(const Tensor& x) const;

  Tensor weight;
  Tensor bias;
  double eps;
};

struct SelfAttentionOptions {
  /// A divisor of the heads. The default is as many.
  std::optional<std::int64_t> key_heads;
  bool causal = true;
  /// Nothing leaves out RoPE.
  std::optional<double> rope_base = 10000;
  bool bias = false;
};

/// Self-attention over x [B, S, width].
struct Attention : Module {
  /// @throws ValueError unless `heads` divides `width`.
  Attention(std::int64_t width, std::int64_t heads, const SelfAttentionOptions& given = {});
  /// `mask` is as `attention` takes it.
  Tensor operator()(const Tensor& x, const std::optional<Tensor>& mask = {}) const;

  SelfAttentionOptions options;
  std::int64_t head_size;
  Linear query;
  Linear key;
  Linear value;
  Linear output;
};

/// down(silu(gate(x)) * up(x))
struct Mlp : Module {
  Mlp(std::int64_t width, std::int64_t hidden, bool has_bias = false);
  Tensor operator()(const Tensor& x) const;

  Linear gate;
  Linear up;
  Linear down;
};

/// `count` such MLPs, of which a router picks some for each token. No recipe rounds the router.
struct Experts : Module {
  Experts(std::int64_t width, std::int64_t hidden, std::int64_t count, std::int64_t per_token);
  Tensor operator()(const Tensor& x) const;

  std::int64_t chosen;
  Tensor router;
  Tensor gate;
  Tensor up;
  Tensor down;
  Tensor scaling;
};

}  // namespace nybble::nn
