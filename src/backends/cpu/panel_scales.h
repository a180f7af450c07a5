#pragma once

#include "backends/cpu/panels.h"
#include "core/host_memory.h"

namespace nybble::cpu {

/// Interleaves the scales of some panels, if their format keeps scales apart from its codes. They
/// stay row-major in the tensor, so that packing adds no bytes.
class PanelScales {
 public:
  struct Range {
    Index first;
    Index count;
  };

  PanelScales(const Array& matrix, const Panels& layout, Range panels, Range steps);

  const OuterScales& operator*() const { return outer_; }

 private:
  HostMemory memory_;
  OuterScales outer_;
};

}  // namespace nybble::cpu
