#pragma once

#include "call.h"

namespace nybble::python {

/// A TensorMap as a result.
struct TensorDict {};
NYBBLE_TYPE_NAME(TensorDict, "dict[str, nybble._core.Tensor]");

inline Py<TensorDict> as_dict(const TensorMap& tensors) {
  nb::dict dict;
  for (const auto& [name, x] : tensors) dict[lenient_text(name)] = nb::cast(x);
  return {dict};
}

/// Tensors that are to be changed, so that arrays will not do.
using Targets = std::map<std::string, TensorOnly, std::less<>>;

inline TensorMap as_map(const Targets& targets) { return {targets.begin(), targets.end()}; }

}  // namespace nybble::python
