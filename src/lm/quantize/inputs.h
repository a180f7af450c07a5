#pragma once

#include <span>

#include "core/function_ref.h"
#include "lm/measure/windows.h"
#include "lm/outline.h"

namespace nybble {

/// What one matrix [N, K] multiplies while the unquantized model reads a text.
struct MatrixInputs {
  /// [K, K], for QuantizeOptions::input_moments. Undefined if no token reached the matrix.
  Tensor moments;
  /// [tokens, K]: the inputs themselves, in order. Undefined if no windows were sampled.
  Tensor samples;
};

/// Takes a weight, with the inputs of each of its matrices.
using InputsVisitor = FunctionRef<void(const StoredWeight&, std::span<const MatrixInputs>)>;

/// Runs the model one layer at a time, and after each calls `visit` for its weights. `fitted` gives
/// the moments and `sampled` the samples; either may be empty. Only one layer's weights and inputs
/// are held at a time, beside the hidden states.
void for_each_inputs(const Outline& model, std::span<const Window> fitted,
                     std::span<const Window> sampled, InputsVisitor visit, std::string_view task,
                     const ProgressCallback& progress);

}  // namespace nybble
