// Stands for the back end in a build without it.

#include "backends/cuda/discover.h"

namespace nybble::cuda {

const Discovery& discover() {
  static const Discovery kNone{.why_none = "this build has no CUDA; configure with NYBBLE_CUDA=ON"};
  return kNone;
}

}  // namespace nybble::cuda
