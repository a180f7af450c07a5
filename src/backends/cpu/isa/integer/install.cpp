// The sources in this folder use the instruction set's `dots.h`. A set that only adds an
// instruction for dot products to another is compiled from these alone.

#include "backends/cpu/isa/attention_tiles.h"

namespace nybble::cpu::NYBBLE_ISA {

void install_integer_products(Kernels& table) {
  install_block_products(table);
  install_whole_products(table);
  static const AttentionKernels kLoops = [&] {
    AttentionKernels loops = *table.attention;
    install_attention_int8(loops);
    return loops;
  }();
  table.attention = &kLoops;
}

}  // namespace nybble::cpu::NYBBLE_ISA
