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
namespace avx_vnni {
void install_integer_products(Kernels& table);
}
namespace avx512 {
void install(Kernels& table);
}
namespace dotprod {
void install_integer_products(Kernels& table);
}
namespace i8mm {
void install_integer_products(Kernels& table);
}

namespace {

// A table is built only once it is asked for, since building it runs its instructions.
template <auto... kInstall>
const Kernels& table() {
  static const Kernels kTable = [] {
    Kernels built{};
    (kInstall(built), ...);
    return built;
  }();
  return kTable;
}

}  // namespace

const Kernels& kernels() {
  switch (active_isa()) {
#if defined(__x86_64__)
    case Isa::kAvx2:
      return table<portable::install, avx2::install>();
    case Isa::kAvxVnni:
      return table<portable::install, avx2::install, avx_vnni::install_integer_products>();
    case Isa::kAvx512:
      return table<portable::install, avx2::install, avx512::install>();
#elif defined(__aarch64__)
    case Isa::kDotprod:
      return table<portable::install, dotprod::install_integer_products>();
    case Isa::kI8mm:
      return table<portable::install, i8mm::install_integer_products>();
#endif
    default:
      return table<portable::install>();
  }
}

}  // namespace nybble::cpu
