#pragma once

#include "tensor/launch.h"

namespace nybble {

class KernelTimer {
 public:
  /// Runs the kernel, and adds its time to this thread's Profile if there is one.
  static void run(const Launch& call);
};

}  // namespace nybble
