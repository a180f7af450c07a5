#include <array>

#include "backends/backend.h"

namespace nybble {

std::span<Backend* const> backends() {
  static const std::array kBackends = {&cpu_backend()};
  return kBackends;
}

}  // namespace nybble
