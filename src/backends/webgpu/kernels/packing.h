#pragma once

#include "backends/backend.h"

// The packed layout, in which codes can be read 16 aligned bytes at a time.
//
// A tensor's bytes are records: GGUF's blocks, or else rows. A block is a body of whole quads and a
// rest of under 16 bytes, while a row is all body. Packed, the bodies come first, each padded to a
// multiple of 16 bytes, and then the rests. Scales stay as they are, and so do palettes.
namespace nybble::webgpu {

/// Where one field of every record lies, in bytes.
struct Plane {
  Index start = 0;
  Index pitch = 0;
  Index width = 0;
};

struct Records {
  /// Of `x`, which is contiguous, as it is or would be in that layout.
  Records(const Array& x, bool packed);

  Index count = 1;
  Plane body;
  Plane rest;
};

/// Packed floats as the plain, strided matrix that they are. Any other array is unchanged.
Array plain_if_floats(Array x);

/// As that of `Backend`.
Index packed_bytes(const Array& matrix);

void run(const primitive::Pack& /*params*/, Arrays in, Arrays out);
void run(const primitive::Unpack& /*params*/, Arrays in, Arrays out);

}  // namespace nybble::webgpu
