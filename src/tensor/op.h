#pragma once

#include <string_view>

namespace nybble {

/// What the dispatch point knows about an operation.
struct Op {
  std::string_view name;
  /// Whether its kernel takes quantized and packed inputs. Other ops get them dequantized.
  bool takes_encoded = false;
};

}  // namespace nybble
