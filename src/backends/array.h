#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "core/shapes.h"
#include "formats/encoding.h"
#include "nybble/dtype.h"

namespace nybble {

class Backend;
struct Placeholder;
struct Quantized;
struct QueuedUses;

/// Memory on one device. Each back end derives the class that owns it.
struct Buffer {
  Backend* backend = nullptr;
  std::byte* data = nullptr;  ///< Null if the host cannot address it.
  Index bytes = 0;            ///< Unknown, and 0, if it is borrowed.
  bool read_only = false;
  bool file_backed = false;
  bool borrowed = false;  ///< The caller's memory, which other buffers may overlap.
  /// Counts in-place writes, so that backward can tell when a saved value has changed.
  std::atomic<std::uint64_t> version = 0;
  /// Counts those among them that autodiff recorded.
  std::atomic<std::uint64_t> recorded_version = 0;
  /// How many recorded operations keep its values for their derivatives.
  std::atomic<std::int64_t> saves = 0;

  /// Set if it stands for values that only a run of a graph will have.
  std::shared_ptr<const Placeholder> placeholder;
  std::uint64_t scope = 0;  ///< The serial of the `compile` that it was allocated in, or 0.
  /// The work on streams that uses it, which src/tensor/streams.cpp guards.
  std::shared_ptr<QueuedUses> queued;
  std::atomic<bool> is_queued = false;  ///< Whether `queued` is set.
};

/// What a kernel sees of a tensor.
///
/// A plain array is strided. A quantized one holds its codes as its encoding lays them out, and a
/// packed one is in its back end's own layout; `strides` are then those of the decoded values.
struct Array {
  std::shared_ptr<Buffer> buffer;
  Index offset = 0;  ///< In bytes.
  Shape shape;
  Strides strides;  ///< In elements; may be zero or negative.
  DType dtype = DType::kFloat32;
  bool packed = false;
  std::shared_ptr<const Quantized> quantized;

  Index ndim() const { return shape.size(); }
  Index size() const { return element_count(shape); }
  bool is_plain() const { return quantized == nullptr && !packed; }

  /// Null unless it is quantized.
  const Encoding* encoding() const;
  /// Bytes of one row, unpacked. Palettes have no rows.
  Index row_bytes() const;
  /// Bytes of the values or codes, unpacked.
  Index bytes() const;

  template <class T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(buffer->data + offset);
  }
};

/// What a quantized array has beside its codes. The arrays are contiguous.
struct Quantized {
  Encoding encoding;
  std::optional<Array> scales;
  std::optional<Array> zero_points;   ///< float32, shaped like the scales.
  std::optional<Array> tensor_scale;  ///< float32 [1].
  std::optional<Array> columnwise;
  /// Whether it is a view that shares a scale or a second copy with values outside it.
  bool is_entangled = false;
};

inline const Encoding* Array::encoding() const {
  return quantized ? &quantized->encoding : nullptr;
}

inline Index Array::row_bytes() const {
  const Index columns = row_length(shape);
  return quantized ? encoding()->row_bytes(columns) : columns * itemsize(dtype);
}

inline Index Array::bytes() const {
  return quantized ? encoding()->code_bytes(shape, dtype) : size() * itemsize(dtype);
}

/// Calls `visit` with `array`, and with each other array that its values are stored in.
template <class Visit>
void for_each_part(const Array& array, const Visit& visit) {
  for (const Array* copy = &array; copy != nullptr;) {
    visit(*copy);
    const Quantized* parts = copy->quantized.get();
    if (parts == nullptr) return;
    for (const auto* part : {&parts->scales, &parts->zero_points, &parts->tensor_scale}) {
      if (*part) visit(**part);
    }
    copy = parts->columnwise ? &*parts->columnwise : nullptr;
  }
}

/// `array` after `change` has been called on each of its parts, in the order of `for_each_part`.
template <class Change>
Array with_changed_parts(Array array, const Change& change) {
  for (Array* copy = &array; copy != nullptr;) {
    change(*copy);
    if (!copy->quantized) break;
    const auto parts = std::make_shared<Quantized>(*copy->quantized);
    copy->quantized = parts;
    for (auto* part : {&parts->scales, &parts->zero_points, &parts->tensor_scale}) {
      if (*part) change(**part);
    }
    copy = parts->columnwise ? &*parts->columnwise : nullptr;
  }
  return array;
}

}  // namespace nybble
