#include "backends/cpu/kernels.h"

#include "core/isa.h"

namespace nybble::cpu {

// Each overrides the entries that it has a better loop for.
namespace portable {
void install(Kernels& table);
}
namespace avx2 {
void install(Kernels& table);
}

const Kernels& kernels() {
  static const Kernels kPortable = [] {
    Kernels table{};
    portable::install(table);
    return table;
  }();
#ifdef __x86_64__
  if (active_isa() == Isa::kAvx2) {
    static const Kernels kAvx2 = [] {
      Kernels table = kPortable;
      avx2::install(table);
      return table;
    }();
    return kAvx2;
  }
#else
  active_isa();  // Raises if NYBBLE_ISA names another.
#endif
  return kPortable;
}

}  // namespace nybble::cpu
