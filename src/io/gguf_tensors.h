#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "core/integers.h"
#include "io/description.h"
#include "io/stored_tensor.h"

namespace nybble {

/// A tensor as a GGUF header lists it, checked to lie in the file.
struct GgufEntry {
  MappedFile file;
  std::uint32_t type_id;
  Shape shape;
  Index offset;  ///< From the start of the file.
  Index bytes;
};

using GgufEntries = std::map<std::string, GgufEntry, std::less<>>;

/// What to make of an NVFP4 stack with a scale for each expert, which no one tensor can hold.
enum class ExpertScales : std::uint8_t {
  kRefused,
  kListed,  ///< The scales are a tensor of their own, which the caller must apply.
};

/// The tensors that `entries` make. An NVFP4 tensor takes in the tensor that holds its scale.
UnreadTensors gguf_tensors(const GgufEntries& entries, const Descriptions& descriptions,
                           ExpertScales expert_scales);

}  // namespace nybble
