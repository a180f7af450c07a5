// Stands for the back end in a build that has no WebGPU headers.

#include "backends/webgpu/discover.h"

namespace nybble::webgpu {

const Discovery& discover() {
  static const Discovery kNone{
      .why_none = "this build had no headers of wgpu-native 27; run scripts/setup and build again"};
  return kNone;
}

}  // namespace nybble::webgpu
