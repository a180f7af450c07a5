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

/// Counts the in-place writes to the values of `array`, or to its scales.
inline std::uint64_t version_of(const Array& array) {
  return array.buffer->version + (array.scales ? array.scales->buffer->version.load() : 0);
}

/// Values kept for a derivative. They hold no history, so that the graph has no cycle.
struct SavedValues {
  explicit SavedValues(Array values) : array(std::move(values)), version(version_of(array)) {
    ++array.buffer->saves;
    if (array.scales) ++array.scales->buffer->saves;
  }
  ~SavedValues() {
    --array.buffer->saves;
    if (array.scales) --array.scales->buffer->saves;
  }
  SavedValues(const SavedValues&) = delete;
  SavedValues& operator=(const SavedValues&) = delete;

  Array array;
  std::uint64_t version;
};

/// What a node remembers of one input or output.
struct Slot {
  Edge edge;  ///< Of an input that is tracked.
  Shape shape;
  DType dtype = DType::kFloat32;
  Backend* backend = nullptr;  ///< Null for an absent input.
  std::unique_ptr<SavedValues> saved;
};

/// A joint rule that is made while the program runs. It reads all inputs, and what `reads` adds.
struct ClosureRule {
  std::string name;
  Reads reads = kNothing;
  std::function<std::vector<Tensor>(const Call& c, Tensors cotangents)> apply;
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

/// A leaf node for `x`.
std::shared_ptr<Node> make_leaf(const Tensor& x);

}  // namespace nybble
