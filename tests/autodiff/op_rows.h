#pragma once

#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

#include "nybble/tensor.h"

namespace nybble::testing {

using Inputs = std::vector<Tensor>;
using Function = std::function<Tensor(const Inputs& x)>;

/// One differentiable input, whose values are uniform between two bounds.
struct InputSpec {
  Shape shape;
  double low = -2;
  double high = 2;
};

enum class Field { kReal, kAlsoComplex };

/// How to check the derivatives of a registered op. Every op that has one needs a row.
struct OpRow {
  std::string op;  ///< `function` must record an op of this name, and any other of the same name.
  std::vector<InputSpec> inputs;
  Function function;
  Field field = Field::kReal;
  /// For an op that passes gradients straight through: the float64 function that it stands for.
  Function surrogate;
};

const std::vector<OpRow>& op_rows();

std::ostream& operator<<(std::ostream& out, const OpRow& row);

}  // namespace nybble::testing
