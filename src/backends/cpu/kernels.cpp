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
namespace avx512 {
void install(Kernels& table);
}

namespace {

Kernels with(Kernels table, void (*install)(Kernels&)) {
  install(table);
  return table;
}

}  // namespace

// A table is built only once it is asked for, since building it runs its instructions.
const Kernels& kernels() {
  [[maybe_unused]] const Isa isa = active_isa();  // Raises if NYBBLE_ISA names one that is absent.
  static const Kernels kPortable = with({}, portable::install);
#ifdef __x86_64__
  if (isa == Isa::kPortable) return kPortable;
  static const Kernels kAvx2 = with(kPortable, avx2::install);
  if (isa == Isa::kAvx2) return kAvx2;
  static const Kernels kAvx512 = with(kAvx2, avx512::install);
  return kAvx512;
#else
  return kPortable;
#endif
}

}  // namespace nybble::cpu
