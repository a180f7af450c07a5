#pragma once

#include <functional>

#include "nybble/operand.h"

// Operations that change a tensor's values, and so those of every view of it. A quantized target
// is quantized again. If one raises, the target is unchanged.
//
// On a tracked result they record a new step. They raise ContextError on a variable outside
// NoGrad, and on a view when it or the operand is tracked. They raise ValueError on a target that
// is read-only, or that repeats its elements as a broadcast does.
namespace nybble {

/// Writes `value`, broadcast and cast, into `target`.
void assign(const Tensor& target, const Operand& value);

/// Replaces the values of `target` by `function` of them, as in `update(x, silu)`.
/// @throws ShapeError if the result has another shape; DTypeError if it is of a higher kind, such
/// as floats for an integer target.
void update(const Tensor& target, const std::function<Tensor(const Tensor&)>& function);

/// Makes `target`, and every copy of its handle, take the shape, dtype, device and values of
/// `value`. They share storage, except that a quantized target quantizes a plain value in its own
/// format. Earlier views keep the old values. A variable stays one, without its gradient.
/// @throws ContextError if `target` is a recorded result.
void set_data(const Tensor& target, const Tensor& value);

Tensor operator+=(const Tensor& target, const Operand& operand);
Tensor operator-=(const Tensor& target, const Operand& operand);
Tensor operator*=(const Tensor& target, const Operand& operand);
Tensor operator/=(const Tensor& target, const Operand& operand);

}  // namespace nybble
