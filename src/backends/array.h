#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/shapes.h"
#include "formats/format_spec.h"
#include "nybble/dtype.h"

namespace nybble {

class Backend;

/// Memory on one device. Each back end derives the class that owns it.
struct Buffer {
  Backend* backend = nullptr;
  std::byte* data = nullptr;  ///< Null if the host cannot address it.
  bool read_only = false;
  bool file_backed = false;
  bool borrowed = false;  ///< The caller's memory, which other buffers may overlap.
  /// Counts in-place writes, so that backward can tell when a saved value has changed.
  std::atomic<std::uint64_t> version = 0;
  /// Counts those among them that autodiff recorded.
  std::atomic<std::uint64_t> recorded_version = 0;
  /// How many recorded operations keep its values for their derivatives.
  std::atomic<std::int64_t> saves = 0;
};

/// What a kernel sees of a tensor.
///
/// A plain array is strided. A quantized one holds the codes of its rows one after another, and a
/// packed one is in its back end's own layout; `strides` are then those of the decoded values.
struct Array {
  std::shared_ptr<Buffer> buffer;
  Index offset = 0;  ///< In bytes.
  Shape shape;
  Strides strides;  ///< In elements; may be zero or negative.
  DType dtype = DType::kFloat32;
  bool packed = false;
  const FormatSpec* format = nullptr;
  std::shared_ptr<const Array> scales;  ///< Contiguous; null unless the format has separate ones.

  Index ndim() const { return shape.size(); }
  Index size() const { return element_count(shape); }
  bool is_plain() const { return format == nullptr && !packed; }

  /// Bytes of one row, unpacked.
  Index row_bytes() const {
    return format != nullptr ? format->code_bytes(shape.back()) : shape.back() * itemsize(dtype);
  }

  template <class T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(buffer->data + offset);
  }
};

}  // namespace nybble
