#pragma once

#include <set>

#include "nybble/io.h"

namespace nybble {

/// `tensors`, with one that has several names under only the first.
inline TensorMap distinct(TensorMap tensors) {
  std::set<const TensorImpl*> seen;
  for (auto entry = tensors.begin(); entry != tensors.end();) {
    entry = seen.insert(&entry->second.impl()).second ? std::next(entry) : tensors.erase(entry);
  }
  return tensors;
}

}  // namespace nybble
