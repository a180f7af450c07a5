#include "support/values.h"

namespace nybble::testing {

Values::Values(const Tensor& x)
    : Values(is_complex(x.dtype()) ? Values(x.to_vector<std::complex<double>>(), x.shape())
                                   : Values(x.to_vector<double>(), x.shape())) {}

Values::Values(const std::vector<std::complex<double>>& values, std::optional<Shape> values_shape)
    : shape(std::move(values_shape)) {
  for (const std::complex<double>& value : values) {
    real.push_back(value.real());
    imag.push_back(value.imag());
  }
}

}  // namespace nybble::testing
