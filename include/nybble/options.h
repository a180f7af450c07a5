#pragma once

#include <cstdint>

namespace nybble {

/// The precision in which a product reads its activations.
enum class Activations : std::uint8_t {
  kFloat,
  /// Rounded to int8 first, with a scale for each 32 values if the weights come in blocks and
  /// for each row otherwise. Two to three times faster where the weights have an integer kernel. A
  /// row that holds infinity gives NaN.
  kInt8,
};

/// The precision of the products inside attention.
enum class Precision : std::uint8_t {
  kFloat,
  /// Both operands of every product are rounded to int8, in the backward pass too; on CUDA, only
  /// q, k and v are. Expect an error of about 1%.
  kInt8,
};

/// Which two values of a head RoPE turns together.
enum class RopePairing : std::uint8_t {
  kAdjacent,  ///< 2i and 2i + 1, as in GGUF's Llama.
  kHalves,    ///< i and i + dims / 2, as in transformers.
};

}  // namespace nybble
