#pragma once

#include <vector>

#include "lm/config.h"

namespace nybble {

double configured_base(const Config& config);

/// The RoPE frequencies of a head, with the scaling that `config` asks for.
/// @throws FormatError for a kind of scaling that is not known.
std::vector<double> configured_frequencies(const Config& config, Index head_size);

}  // namespace nybble
