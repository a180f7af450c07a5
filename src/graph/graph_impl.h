#pragma once

#include <array>
#include <iosfwd>
#include <mutex>
#include <unordered_map>

#include "graph/blueprint.h"
#include "graph/executable.h"
#include "nybble/graph.h"

namespace nybble {

/// Of the parts of one array, in the order of `for_each_part`.
using Buffers = std::vector<std::shared_ptr<Buffer>>;

/// Connects an executable to its caller's tensors.
class GraphImpl {
 public:
  explicit GraphImpl(Blueprint blueprint);

  const GraphInfo& info() const { return info_; }

  std::vector<Tensor> call(Tensors arguments);
  void run();

  /// The name of the input or output that `symbol` stands for.
  const std::string& name_of(std::string_view op, const Tensor& symbol) const;
  Tensor buffer(std::string_view name);
  void bind(std::string_view name, const Tensor& value);

 private:
  // A tensor of the state, and the storage that the kernels know it by.
  struct State {
    Tensor tensor;
    Array array;
    bool was_tracked;
  };

  bool uses(const Port& port) const;
  bool writes(const Port& port) const;
  Backend& backend_of(const Port& port) const;
  Array allocate(const Port& port, Capture* capture) const;
  Array spare_result(std::size_t output);
  const Array& output_buffer(std::size_t output);

  void check_input(std::string_view op, const Port& port, const Tensor& value) const;
  void check_captured() const;
  void check_tracking(Tensors arguments) const;
  void check_overlaps(Tensors arguments, Tensors results) const;
  void execute(Tensors arguments, Tensors results, Capture* capture);
  void refuse_derivatives(Tensors arguments, Tensors results) const;

  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<State> state_;
  std::vector<std::shared_ptr<Node>> variables_;
  bool was_recorded_;
  Array stand_in_;  // Recorded in place of the arguments, so that none is kept.
  Executable executable_;
  GraphInfo info_;
  std::unordered_map<const Buffer*, bool> captured_;  // State and constants: whether runs write it.

  std::mutex mutex_;                            // Guards the executable's places, and all below.
  std::vector<std::array<Buffers, 2>> spares_;  // By output.
  std::vector<Tensor> input_buffers_;
  std::vector<Array> output_buffers_;

  friend std::ostream& operator<<(std::ostream& out, const Graph& graph);
};

/// The text of a graph.
void print_graph(std::ostream& out, const Executable& executable, std::span<const Port> inputs,
                 std::span<const Port> outputs);

}  // namespace nybble
