#include "backends/backend.h"

namespace nybble {

bool Backend::supports(const Primitive& primitive, DType dtype) const {
  using namespace primitive;
  return dtype == DType::kFloat32 ||
         !is_any_of<Norm, NormGradient, SwigluGradient, CrossEntropy, CrossEntropyGradient, Softmax,
                    Rope, Attention>(primitive);
}

}  // namespace nybble
