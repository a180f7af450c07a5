#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/function_ref.h"
#include "core/integers.h"
#include "io/stored_tensor.h"
#include "lm/checkpoint.h"
#include "lm/experts.h"
#include "lm/stored_weight.h"
#include "nybble/model.h"
#include "nybble/ops/products.h"

namespace nybble {

struct NamedProjection {
  std::string name;  ///< Of the weight in the checkpoint.
  Projection projection;
};

/// What an adapter must know of a matrix.
struct LayerMatrix {
  Index outputs;
  Index inputs;
  /// The size of a head, if the rows of its halves are interleaved as in GGUF's Llama.
  std::optional<Index> interleaved_head{};
};

/// Row i of each head's first half goes just before row i of its second, or else back.
Tensor interleave_halves(const Tensor& rows, Index head_size);
Tensor separate_halves(const Tensor& rows, Index head_size);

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

/// Gives the values that a model is to hold for a weight, in the form of `StoredWeight::read`.
/// Giving none leaves a matrix out, for an Interceptor to supply.
using WeightSupplier = std::function<std::vector<Tensor>(const StoredWeight&)>;

/// On `device`, and packed.
Tensor ready_for_products(const Tensor& matrix, Device device);
Experts ready_for_products(Experts experts, Device device);

/// Hands a checkpoint's tensors to an architecture: checked, converted and packed. Every error
/// names the checkpoint, and the tensor as its file does.
class Weights {
 public:
  /// Without a `supplier`, the weights stay as they are stored.
  Weights(UnreadTensors tensors, std::string source, const ModelOptions& options, ModelInfo& info,
          NameInFile name_in_file = std::identity{}, WeightSupplier supplier = {});

  bool has(const std::string& name) const { return unread_.contains(name); }

  /// Accepts a tensor, if it is there, that the model does not need.
  void skip(const std::string& name);

  /// A small tensor that stays float32 in every format, such as a norm's weight.
  Tensor floats(const std::string& name, const Shape& shape);

  /// The layer `name`.weight [outputs, inputs], with `name`.bias if `has_bias`. If `is_transposed`,
  /// the file has it as [inputs, outputs].
  NamedProjection projection(const std::string& name, Index outputs, Index inputs, bool has_bias,
                             bool is_transposed = false);

  /// Gives projections of one input the precision of activations that suits them.
  Projections group(const std::vector<NamedProjection>& parts) const;

  /// The matrix that chooses among experts. Rounding it, or its input, would change the choice.
  Projections router(const std::string& name, const Shape& shape);

  /// Experts of `shape` [E, N, K], from a tensor for each or from one stack. A stack X.weight may
  /// come with a factor for each expert, X.scale.
  Experts separate_experts(FunctionRef<std::string(Index)> name_of, const Shape& shape);
  Experts stacked_experts(const std::string& name, const Shape& shape);

  struct Vocabulary {
    std::string name;
    Tensor embedding;
    Projections output;
  };

  /// The embedding `name`, and lm_head.weight. Where they are tied, the matrix is held once.
  Vocabulary vocabulary(const std::string& name, const Shape& shape, bool tied);

  /// For products whose inputs int8 rounds badly: float, unless the options ask for another.
  Activations exact_activations() const;

  /// For `LayerMatrix::interleaved_head`, of a weight that `projection` has given.
  void note_interleaved(const std::string& name, Index head_size) {
    matrices_.at(name).interleaved_head = head_size;
  }

  /// Those that `projection` has given.
  const std::map<std::string, LayerMatrix>& matrices() const { return matrices_; }

  /// @throws FormatError if a tensor was never asked for: the model would silently ignore it.
  void finish() const;

 private:
  /// The start of an error's message.
  std::string about(const std::string& name) const;
  /// Checks the tensor `name`, and counts it as used.
  StoredWeight claim(const std::string& name, StoredWeight::Role role, const Shape& shape);
  std::vector<Tensor> supply(const StoredWeight& weight);
  Tensor matrix(const StoredWeight& weight);
  Experts experts(const StoredWeight& weight, Experts values);
  Activations activations_for(std::span<const Tensor> weights) const;

  UnreadTensors unread_;
  std::string source_;
  NameInFile name_in_file_;
  const ModelOptions* options_;
  WeightSupplier supplier_;
  ModelInfo* info_;
  std::map<std::string, LayerMatrix> matrices_;
  Index total_bytes_ = 0;
  Index read_bytes_ = 0;
};

}  // namespace nybble
