#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "io/stored_tensor.h"
#include "lm/layouts/scheme.h"

namespace nybble::layouts {

/// The tensors that make one module's weight, under their last names, such as kScale.
struct StoredWeight {
  std::filesystem::path folder;
  std::string name;  ///< Of the weight.
  UnreadTensors parts;

  const UnreadTensor* find(std::string_view part) const;
  Tensor read(std::string_view part) const { return find(part)->read(); }
};

/// Whether a file holds this as FP8 codes alone, as opposed to nybble's own, which have a scale.
bool is_bare_fp8(const TensorInfo& info);

/// The shape of the weight, if its parts are exactly those of `scheme`.
std::optional<Shape> shape_under(const Scheme& scheme, const StoredWeight& weight);

/// The quantized tensor of that shape. Its codes are the file's pages, unless they are packed
/// int8, or int4 with padded rows.
UnreadTensor join(const Scheme& scheme, const Shape& shape, StoredWeight weight);

}  // namespace nybble::layouts
