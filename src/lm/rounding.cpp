#include "lm/rounding.h"

#include <algorithm>

#include "core/message.h"
#include "nybble/quantize.h"

namespace nybble {
namespace {

bool is_stored_as(const Tensor& matrix, const WeightType& type) {
  return type == (matrix.format() ? WeightType(*matrix.format()) : matrix.dtype());
}

}  // namespace

Tensor round_matrix(const Tensor& matrix, const WeightType& type, bool search,
                    const Tensor& moments) {
  const auto* format = std::get_if<Format>(&type);
  if (format == nullptr) return matrix.dequantize(std::get<DType>(type));

  if (matrix.format() == *format && format->row_multiple() > 1) return matrix;

  const auto takes = [&](std::string_view option) {
    return std::ranges::count(format->options(), option) > 0;
  };
  QuantizeOptions options{.search = search && takes("search")};
  if (moments.defined() && takes("input_moments")) options.input_moments = moments.to(Device());
  // The values of a quantized tensor are exact only in float32.
  const bool is_exact = !matrix.format() && matrix.dtype() != DType::kFloat64;
  return quantize(is_exact ? matrix : matrix.dequantize(DType::kFloat32), *format, options);
}

std::vector<Tensor> round_weight(const StoredWeight& weight, const WeightType& type, bool search,
                                 std::span<const Tensor> moments) {
  std::vector<Tensor> matrices = weight.read();
  try {
    for (std::size_t i = 0; i < matrices.size(); ++i) {
      // Experts that are stored in several types still end up in one.
      if (i > 0 && !is_stored_as(matrices[i], weight.type)) {
        matrices[i] = matrices[i].dequantize(weight.nominal_dtype());
      }
      matrices[i] =
          round_matrix(matrices[i], type, search, moments.empty() ? Tensor() : moments[i]);
    }
  } catch (const FormatError& error) {
    throw FormatError(message(weight.about, ": ", error.what()));
  }
  return matrices;
}

}  // namespace nybble
