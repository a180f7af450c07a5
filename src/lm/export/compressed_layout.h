#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/json_file.h"
#include "io/unwritten_array.h"

// Writing what compressed-tensors reads. Only weights are quantized, not activations.
namespace nybble {

/// The tensors of the module `module`, whose weight `make` will give in `format`.
std::vector<UnwrittenArray> compressed_arrays(const std::string& module, Format format,
                                              const Shape& shape,
                                              const std::function<Tensor()>& make);

/// The quantization_config for all linear layers but those that stay `plain`.
Json compressed_config(Format format, const std::vector<std::string>& plain);

}  // namespace nybble
