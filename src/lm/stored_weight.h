#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "core/integers.h"
#include "nybble/tensor.h"

namespace nybble {

/// How a weight's values are held: as a float dtype, or in a format.
using WeightType = std::variant<DType, Format>;

/// A tensor of a checkpoint as an architecture uses it, not yet read.
struct StoredWeight {
  enum class Role : std::uint8_t {
    kFloats,     ///< Small or delicate, and float32 in every format: norms, biases, routers.
    kMatrix,     ///< Of a layer.
    kExperts,    ///< A matrix for each expert of a layer.
    kEmbedding,  ///< Only looked up.
    kOutput,     ///< Gives the logits.
    kTied,       ///< Both of those.
  };

  const std::string& name() const { return names.front(); }
  bool gives_logits() const { return role == Role::kOutput || role == Role::kTied; }
  bool is_looked_up() const { return role == Role::kEmbedding || role == Role::kTied; }
  /// The dtype of the weight once it is quantized, which a palette's entries have too.
  DType nominal_dtype() const {
    const auto* stored = std::get_if<DType>(&type);
    return stored != nullptr && itemsize(*stored) == 2 ? *stored : DType::kFloat32;
  }

  /// In the checkpoint. Only experts that are stored apart have several.
  std::vector<std::string> names;
  std::string about;  ///< The start of an error's message, naming the file and the tensor.
  Role role;
  /// A matrix is [outputs, inputs] however it is stored, and experts are [E, outputs, inputs].
  Shape shape;
  WeightType type = DType::kFloat32;  ///< As stored; of the first expert, if they differ.
  /// The tensor, or each expert's matrix, on the CPU and in the type that it is stored in.
  std::function<std::vector<Tensor>()> read;
};

}  // namespace nybble
