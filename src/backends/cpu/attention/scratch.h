#pragma once

#include <algorithm>

#include "core/host_memory.h"

namespace nybble::cpu::attention {

/// Uninitialized values of a trivial type.
template <class T>
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(Index count) : memory_(count * Index{sizeof(T)}) {}

  static Scratch zeros(Index count) {
    Scratch scratch(count);
    std::fill_n(scratch.data(), count, T{});
    return scratch;
  }

  T* data() const { return memory_.data<T>(); }

 private:
  HostMemory memory_;
};

}  // namespace nybble::cpu::attention
