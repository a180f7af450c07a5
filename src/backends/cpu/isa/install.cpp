#include "backends/cpu/isa/simd.h"
#include "backends/cpu/kernels.h"

namespace nybble::cpu::NYBBLE_ISA {

void install(Kernels& table) {
  install_elementwise(table);
  install_elements(table);
  install_rowwise(table);
  install_attention(table);
  install_float_products(table);
  install_byte_products(table);
  install_integer_products(table);
  install_own_kernels(table);
}

}  // namespace nybble::cpu::NYBBLE_ISA
