#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/function_ref.h"
#include "core/integers.h"
#include "io/stored_tensor.h"
#include "lm/checkpoint.h"
#include "lm/experts.h"
#include "nybble/model.h"
#include "nybble/ops/products.h"

namespace nybble {

struct NamedProjection {
  std::string name;  ///< Of the weight in the checkpoint.
  Projection projection;
};

/// Weights that all multiply the same input.
struct Projections {
  std::vector<std::string> names;
  std::vector<Projection> parts;
  Activations activations = Activations::kFloat;
  bool is_router = false;  ///< It stays float32 in every format.

  std::vector<Tensor> operator()(const Tensor& x) const {
    return linear_each(x, parts, activations);
  }
};

/// What weight matrices are converted to: nothing, a float dtype or a format.
using WeightFormat = std::variant<std::monostate, DType, Format>;

/// @throws FormatError unless `name` is absent or one of `model_formats`, in any letter case.
WeightFormat parse_weight_format(const std::optional<std::string>& name);

/// Hands a checkpoint's tensors to an architecture: checked, converted and packed. Every error
/// names the checkpoint, and the tensor as its file does.
class Weights {
 public:
  Weights(UnreadTensors tensors, std::string source, const ModelOptions& options, ModelInfo& info,
          NameInFile name_in_file = std::identity{});

  bool has(const std::string& name) const { return unread_.contains(name); }

  /// Accepts a tensor, if it is there, that the model does not need.
  void skip(const std::string& name);

  /// A tensor as stored.
  Tensor take(const std::string& name, const Shape& shape);

  /// A small tensor that stays float32 in every format, such as a norm's weight.
  Tensor floats(const std::string& name, const Shape& shape);

  /// `stored` [N, K], which came from tensor `name`, in the chosen format and packed.
  Tensor prepare(const std::string& name, const Tensor& stored);

  /// The layer `name`.weight [outputs, inputs], with `name`.bias if `has_bias`.
  NamedProjection projection(const std::string& name, Index outputs, Index inputs, bool has_bias);

  /// Gives projections of one input the precision of activations that suits them.
  Projections group(const std::vector<NamedProjection>& parts) const;

  /// The matrix that chooses among experts. Rounding it, or its input, would change the choice.
  Projections router(const std::string& name, const Shape& shape);

  /// Experts of `shape` [E, N, K], from a tensor for each or from one stack. In a chosen format,
  /// each is converted by itself. A stack X.weight may come with a factor for each expert, X.scale.
  Experts separate_experts(FunctionRef<std::string(Index)> name_of, const Shape& shape);
  Experts stacked_experts(const std::string& name, const Shape& shape);

  struct Vocabulary {
    Tensor embedding;
    Projections output;
  };

  /// The embedding `name`, and lm_head.weight. Where they are tied, the matrix is held once.
  Vocabulary vocabulary(const std::string& name, const Shape& shape, bool tied);

  /// @throws FormatError if a tensor was never asked for: the model would silently ignore it.
  void finish() const;

 private:
  /// The start of an error's message.
  std::string about(const std::string& name) const;
  bool needs_conversion(const Tensor& stored) const;
  Tensor convert(const std::string& name, const Tensor& stored);
  Tensor keep(const Tensor& weight);
  Experts prepare(Experts experts, std::vector<std::string> names);
  Activations activations_for(std::span<const Tensor> weights) const;

  UnreadTensors unread_;
  std::string source_;
  NameInFile name_in_file_;
  const ModelOptions* options_;
  WeightFormat format_;
  ModelInfo* info_;
  Index total_bytes_ = 0;
  Index read_bytes_ = 0;
};

}  // namespace nybble
