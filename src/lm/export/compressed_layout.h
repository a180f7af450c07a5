#pragma once

#include <functional>
#include <map>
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

/// The quantization_config for the modules of each format, and those that stay `plain`.
Json compressed_config(const std::map<std::string, std::vector<std::string>>& modules_by_format,
                       const std::vector<std::string>& plain);

}  // namespace nybble
