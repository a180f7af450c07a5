#pragma once

#include "formats/encoding.h"
#include "nybble/quantize.h"

// Quantizing with `search`, `importance` or `input_moments`.
namespace nybble {

inline bool asks_for_fit(const QuantizeOptions& options) {
  return options.search || options.importance || options.input_moments;
}

/// As `encode`, but with the least error that those options find. The encoding has been checked.
/// @throws FormatError if another option contradicts them; ShapeError or ValueError for bad ones.
Tensor encode_fitted(const Tensor& x, const Encoding& encoding, const QuantizeOptions& options);

}  // namespace nybble
