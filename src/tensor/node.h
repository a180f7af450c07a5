#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "tensor/op.h"
#include "tensor/tensor_impl.h"

namespace nybble {

/// Counts the in-place writes to the values of `array`, or to its other parts.
inline std::uint64_t version_of(const Array& array) {
  std::uint64_t version = 0;
  for_each_part(array, [&](const Array& part) { version += part.buffer->version; });
  return version;
}

/// Values kept for a derivative. They hold no history, so that the graph has no cycle.
class SavedValues {
 public:
  /// Nothing, as after they are freed.
  SavedValues() = default;
  explicit SavedValues(const Array& array);
  SavedValues(SavedValues&& other) noexcept { *this = std::move(other); }
  /// Exchanges the two.
  SavedValues& operator=(SavedValues&& other) noexcept {
    buffer_.swap(other.buffer_);
    layout_.swap(other.layout_);
    std::swap(offset_, other.offset_);
    std::swap(version_, other.version_);
    return *this;
  }
  ~SavedValues() {
    if (buffer_) count_saves(-1);
  }

  bool empty() const { return buffer_ == nullptr; }
  /// Whether they have been written in place since.
  bool has_changed() const {
    return (layout_ ? version_of(*layout_) : buffer_->version.load()) != version_;
  }
  /// The array again, given its shape and dtype.
  Array array(const Shape& shape, DType dtype) const;

 private:
  void count_saves(int change) const;

  std::shared_ptr<Buffer> buffer_;
  Index offset_ = 0;
  std::uint64_t version_ = 0;
  std::unique_ptr<Array> layout_;  // Null for a plain, row-major array, which most are.
};

/// What a node remembers of one input or output.
struct Slot {
  Edge edge;  ///< Of an input that is tracked.
  Shape shape;
  DType dtype = DType::kFloat32;
  Backend* backend = nullptr;  ///< Null for an absent input.
  SavedValues saved;
};

/// A joint rule that is made while the program runs.
struct ClosureRule {
  std::string name;
  Reads reads = kNothing;
  std::function<std::vector<Tensor>(const Call& c, Tensors cotangents)> apply;
  /// It takes no cotangent for an unused output, and may give an input none. Otherwise both are
  /// zeros, which an infinite partial would turn to NaN, and which would count as a gradient.
  bool is_sparse = false;
};

/// One recorded call, or a leaf: a variable, or an untracked tensor that was read under Trace.
struct Node : std::enable_shared_from_this<Node> {
  Node() = default;
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  /// Iterative, however long the chain that it ends.
  ~Node();

  bool is_leaf() const { return input_count == 0; }
  bool is_variable() const { return is_leaf() && traced_serial == 0; }
  std::string_view name() const { return closure ? closure->name : op->name; }

  const Op* op = nullptr;
  std::unique_ptr<ClosureRule> closure;  ///< In place of `op`.
  Primitive params;
  std::vector<Slot> slots;  ///< The inputs, then the outputs.
  std::size_t input_count = 0;
  std::uint64_t serial = next_serial();  ///< Larger than that of any node it depends on.
  std::uint64_t context = 0;
  std::uint64_t traced_serial = 0;  ///< Of the untracked tensor that this leaf stands for.
  Tensor gradient;                  ///< Of a variable.
  mutable std::mutex mutex;         ///< Guards `gradient` and the saved values.
};

/// Whether `x` is tracked, but is no variable.
inline bool is_recorded_result(const Tensor& x) {
  const Node* history = x.impl().edge.node.get();
  return history != nullptr && !history->is_variable();
}

/// A leaf node for `x`.
std::shared_ptr<Node> make_leaf(const Tensor& x);

}  // namespace nybble
