#include "backends/cuda/discover.h"

#include "backends/cuda/gpu.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble::cuda {
namespace {

Discovery find_gpus() {
  constexpr int kOldestCapability = 80;
  Discovery found;
  try {
    for (const driver::Card& card : driver::cards()) {
      if (card.capability >= kOldestCapability) {
        found.backends.push_back(new Gpu(card));  // Never destroyed: static tensors outlive main.
      } else {
        found.why_none = message(card.name, " is sm_", card.capability, "; nybble needs sm_",
                                 kOldestCapability, " or later, so use webgpu");
      }
    }
  } catch (const DeviceError& error) {
    found.why_none = error.what();
  }
  return found;
}

}  // namespace

const Discovery& discover() {
  static const Discovery kFound = find_gpus();
  return kFound;
}

}  // namespace nybble::cuda
