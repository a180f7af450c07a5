#pragma once

#include "backends/cpu/kernels.h"

namespace nybble::cpu {

/// Attention takes keys in tiles of this many, fixed by absolute position.
inline constexpr Index kKeyTile = 256;

/// Some query rows against one tile of keys.
struct AttentionTile {
  const float* queries;  ///< [rows][key_size], scaled so that scores are in powers of two.
  Index rows;
  const void* keys;    ///< [kKeyTile / kPanel][key_size][kPanel]
  const void* values;  ///< [kKeyTile][value_size]
  bool half;           ///< Whether keys and values are float16.
  Index key_size;
  Index value_size;      ///< A multiple of kPanel.
  const Index* visible;  ///< How many of the tile's keys each row sees; never decreasing.
  const float* bias;     ///< [rows][kKeyTile], added to the scores; may be null.
};

/// A row's running softmax is value_size weighted sums, then its maximum score and total weight.
constexpr Index attention_state_size(Index value_size) { return value_size + kPanel; }

struct AttentionKernels {
  /// Writes each row's state for this tile alone.
  void (*attend)(const AttentionTile& tile, float* states);
  /// Adds the state of the next tile to `state`.
  void (*merge_attention)(float* state, const float* next, Index value_size);
};

}  // namespace nybble::cpu
