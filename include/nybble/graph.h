#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "nybble/autodiff.h"
#include "nybble/random.h"
#include "nybble/tensor.h"

// Graphs are made from operations on symbols: tensors that have a shape, a dtype and perhaps a
// format, but no values. Reading one raises ContextError.
namespace nybble {

class Capture;
class GraphImpl;

/// What a graph holds and does.
struct GraphInfo {
  std::vector<std::string> inputs;  ///< Names, in the order of a call.
  std::vector<std::string> outputs;
  std::int64_t kernels = 0;
  std::int64_t arena_bytes = 0;
  /// The most bytes of intermediate values that are needed at once. No arena could be smaller.
  std::int64_t peak_live_bytes = 0;
  std::int64_t constant_bytes = 0;  ///< Of the constants that its kernels read.
};

/// A fixed list of kernels, whose intermediate values share one arena. A run gives the bits that
/// the same operations give eagerly, and goes to the current stream.
///
/// Copies of a handle are the same graph. Runs from several threads take turns.
class Graph {
 public:
  explicit Graph(std::shared_ptr<GraphImpl> impl) : impl_(std::move(impl)) {}

  /// Runs on `inputs`. The results are the caller's to keep: the graph has two sets of storage for
  /// them, and allocates only if both are still in use, or to copy an input that is not contiguous.
  /// Differentiating through a run raises; take derivatives inside the graph.
  /// @throws ShapeError, DTypeError, FormatError or DeviceError unless the inputs are like those
  /// compiled for; ContextError if a constant has been changed in place.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) const;

  /// Runs on the inputs' buffers, and overwrites those of the outputs.
  /// @throws ValueError if an input that it needs has no buffer yet.
  void run() const;

  /// The tensor that `run` uses for an input or output. An input without one is given zeros.
  /// @throws ValueError if the graph has no such input or output.
  Tensor buffer(const Tensor& symbol) const;
  Tensor buffer(std::string_view name) const;

  /// Makes `value` an input's buffer, without a copy.
  void bind(const Tensor& symbol, const Tensor& value) const;
  void bind(std::string_view name, const Tensor& value) const;

  const GraphInfo& info() const;

  /// Prints the inputs, constants, kernels and outputs, one to a line.
  friend std::ostream& operator<<(std::ostream& out, const Graph& graph);

 private:
  GraphImpl& impl() const;

  std::shared_ptr<GraphImpl> impl_;
};

/// What a compiled function uses beside its arguments and constants.
struct CompileOptions {
  /// Tensors that it captures, which each run reads afresh and may update in place.
  std::vector<Tensor> state;
  /// Sources that it draws from. Each run draws anew, so they must outlive the graph.
  std::vector<Rng*> rngs;
};

/// Calls `function` once, on symbols like `examples`, and makes a graph of what it does, backward
/// passes included. Its inputs are named input0, input1, ..., and its outputs output0, output1, ...
///
/// Any other tensor that it reads is a constant, and what depends only on constants is computed
/// now. It may update in place its arguments, its state and the tensors that it makes.
/// @throws ContextError if it reads a symbol's values, writes to a constant from outside, or draws
/// from a source that is not listed.
Graph compile(const TensorFunction& function, const std::vector<Tensor>& examples,
              const CompileOptions& options = {});

/// Makes a graph from named symbols. Those that are never defined are its inputs, and other tensors
/// that operations on symbols read are its constants. It and its symbols belong to one thread.
class GraphBuilder {
 public:
  GraphBuilder();
  GraphBuilder(const GraphBuilder&) = delete;
  GraphBuilder& operator=(const GraphBuilder&) = delete;
  ~GraphBuilder();

  /// @throws ValueError if the name is empty or taken.
  Tensor symbol(std::string_view name, const Shape& shape, DType dtype = DType::kFloat32,
                Device device = {});
  /// A symbol with the shape, dtype, format and device of `example`.
  Tensor symbol_like(std::string_view name, const Tensor& example);

  /// Says how a symbol is computed. It may have been used already, since `compile` finds the order.
  void define(const Tensor& symbol, const Tensor& value);
  /// Declares a symbol like `value`, and defines it.
  Tensor define(std::string_view name, const Tensor& value);

  /// A graph that computes the symbols `outputs`: by default, the defined ones that nothing reads.
  /// @throws ValueError if definitions form a cycle, or there is no output.
  Graph compile(const std::vector<Tensor>& outputs = {}) const;

 private:
  struct Symbol;
  std::size_t index_of(std::string_view op, const Tensor& symbol) const;

  std::shared_ptr<Capture> capture_;
  std::vector<Symbol> symbols_;
};

}  // namespace nybble
