#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "core/shapes.h"
#include "io/output.h"
#include "nybble/io.h"

namespace nybble {

/// A plain array for a file. Its bytes may take a copy to make, so a writer makes one at a time.
struct UnwrittenArray {
  std::string name;
  DType dtype;
  Shape shape;
  /// Any unquantized tensor whose elements, in row-major order, have the array's bytes.
  std::function<Tensor()> make;
  /// For safetensors, which has types for FP8: the format whose codes the bytes are.
  std::string_view format{};

  Index bytes() const { return element_count(shape) * itemsize(dtype); }
};

/// Counts the bytes of tensor data that go to an output.
class SaveProgress {
 public:
  /// Bytes between two chances to cancel.
  static constexpr Index kStep = 8 << 20;

  /// Both functions throw Cancelled if the callback asks to stop.
  SaveProgress(const Output& out, ProgressCallback callback, Index total);
  void advance(Index bytes);

 private:
  std::string task_;
  ProgressCallback callback_;
  Index done_ = 0;
  Index total_;
};

/// The elements of an unquantized tensor in row-major order, on the host.
class HostBytes {
 public:
  explicit HostBytes(const Tensor& tensor);

  std::string_view view() const;

 private:
  Tensor tensor_;
};

/// Writes the elements of unquantized `tensor` in row-major order.
void write_elements(Output& out, const Tensor& tensor, SaveProgress& progress);

}  // namespace nybble
