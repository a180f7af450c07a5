#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/function_ref.h"
#include "tensor/capture.h"
#include "tensor/node.h"

namespace nybble {

/// An input or output of a graph. Each of its parts fills a block of its own.
struct Port {
  std::string name;
  Pattern pattern;
  std::uint64_t symbol = 0;  ///< The serial of the symbol that names it, if one does.
  bool is_tracked = false;
};

/// A program, and how it meets its caller.
struct Blueprint {
  Program program;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Tensor> state;
  bool was_recorded = true;  ///< False if it was made under NoGrad.
  /// The variables from outside, other than inputs, that the outputs depend on.
  std::vector<std::shared_ptr<Node>> variables;

  /// Adds steps that copy `value` to a new output. `simplify` drops those that it can.
  void add_output(std::string name, const Pattern& value, const Tensor& source);
  /// Finds `variables` among those older than `limit`, and untracks the outputs if they depend on
  /// neither those nor `arguments`.
  void find_variables(Tensors results, Tensors arguments, std::uint64_t limit);
};

/// A symbol with the layout that a copy of `example` would have. Its blocks are inputs.
Tensor make_symbol(Capture& capture, const Array& example);

/// Adds the steps that copy `from` to `to`, which is like it but contiguous, part by part.
void add_copy(Program& program, const Pattern& from, const Pattern& to, bool defines);

/// @throws ShapeError, DTypeError, FormatError or DeviceError, which begins with `subject`, unless
/// `found` can stand where `expected` does on `backend`.
void check_like(FunctionRef<std::string()> subject, const Array& found, const Array& expected,
                const Backend& backend);

/// As in "float32[2, 3]" and "q4_0[8, 64]".
std::string type_text(const Array& array);

}  // namespace nybble
