#include "nybble/ops/in_place.h"

#include "nybble/autodiff.h"
#include "nybble/ops/logic.h"
#include "nybble/ops/math.h"
#include "nybble/quantize.h"
#include "ops/copy.h"
#include "ops/elementwise.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

using primitive::BinaryOp;

const Op kInPlace{.name = "in-place operation"};

// Whether writing `target` element by element could change `source` before it is read.
bool may_overlap(const Tensor& target, const Tensor& source) {
  const Buffer& a = *array_of(target).buffer;
  const Buffer& b = *array_of(source).buffer;
  return &a == &b || a.borrowed || b.borrowed;
}

void check_target(const Tensor& target) {
  if (target.impl().hides_history && !thread_mode().no_grad) {
    throw ContextError(message(
        kInPlace.name, ": the target is a view of a tracked tensor that was taken under no_grad; ",
        "write to it under no_grad too"));
  }
  if (!target.is_writable()) {
    throw ValueError(message(kInPlace.name, ": the target of shape ", target.shape(),
                             " is read-only: it is mapped from a file, packed, ",
                             "broadcast, or a dequantized slice. Write to a copy"));
  }
}

void check_recordable(const Tensor& target) {
  const TensorImpl& impl = target.impl();
  if (impl.edge.node && impl.edge.node->is_variable()) {
    throw ContextError(
        message(kInPlace.name, ": the target is a variable; change it under no_grad"));
  }
  if (impl.is_view) {
    throw ContextError(message(kInPlace.name,
                               ": the target is a view, and it or the operand is tracked; ",
                               "assign to an index of the whole tensor, or write to a copy"));
  }
}

// `value` has the target's dtype.
void write(const Tensor& target, const Tensor& value) {
  const NoGrad unrecorded;
  if (const std::optional<Format> format = target.format()) {
    const Tensor encoded = quantize(broadcast_to(value, target.shape()), *format);
    copy_into(target.codes(), encoded.codes());
    if (const std::optional<Tensor> scales = target.scales()) copy_into(*scales, *encoded.scales());
  } else {
    copy_into(target, may_overlap(target, value) ? value.copy() : value);
  }
}

Tensor arithmetic(const Tensor& target, const Operand& operand, BinaryOp kernel,
                  Tensor (*function)(const Operand&, const Operand&)) {
  const DType dtype = target.dtype();
  const Tensor* other = operand.tensor();
  const bool is_direct =
      is_differentiable(dtype) && result_type(target, operand) == dtype && !target.format() &&
      !will_record({target, other != nullptr ? *other : Tensor()}) &&
      (other == nullptr ||
       (broadcasts_to(other->shape(), target.shape()) && !may_overlap(target, *other)));
  if (!is_direct) {
    // A derivative that reads the operand needs it as it was before the write.
    const bool shares = other != nullptr && array_of(*other).buffer == array_of(target).buffer;
    update(target, [&](const Tensor& x) { return function(x, shares ? other->copy() : operand); });
    return target;
  }
  check_target(target);
  const Tensor b =
      as_tensor(kInPlace.name, operand, other != nullptr ? dtype : widened(dtype), target.device());
  dispatch_into(kInPlace, primitive::Binary{kernel}, {target, b}, {target});
  target.impl().context = std::max(target.impl().context, b.impl().context);
  return target;
}

}  // namespace

void assign(const Tensor& target, const Operand& value) {
  check_target(target);
  const Tensor source = as_tensor("assign", value, target.dtype(), target.device());
  if (!broadcasts_to(source.shape(), target.shape())) {
    throw ShapeError(message("assign: a value of shape ", source.shape(),
                             " does not broadcast to the target's ", target.shape()));
  }
  const std::uint64_t context = admit("assign", std::array{target, source});
  TensorImpl& impl = target.impl();
  if (will_record({target, source})) {
    check_recordable(target);
    // The old values stay in the history, with a gradient of zero.
    const Tensor result = where(tensor({true}, Shape{}).to(target.device()), source, target);
    write(target, result);
    impl.edge = result.impl().edge;
    impl.recorded_version = ++impl.array.buffer->recorded_version;
  } else {
    write(target, source);
  }
  if (impl.context != context) impl.context = context;
}

void update(const Tensor& target, const std::function<Tensor(const Tensor&)>& function) {
  if (!function) throw ValueError("update: no function was given");
  check_target(target);
  // The function's derivative may need the old values, so it gets a copy of them.
  const bool may_record = !thread_mode().no_grad && is_differentiable(target.dtype());
  const Tensor result = function(may_record ? target.copy() : target);
  if (result.shape() != target.shape()) {
    throw ShapeError(message(kInPlace.name, ": a result of shape ", result.shape(),
                             " does not fit the target's ", target.shape()));
  }
  if (kind_of(result.dtype()) > kind_of(target.dtype())) {
    throw DTypeError(message(kInPlace.name, ": a result of ", result.dtype(),
                             " does not fit the target's ", target.dtype()));
  }
  assign(target, result);
}

Tensor operator+=(const Tensor& target, const Operand& operand) {
  return arithmetic(target, operand, BinaryOp::kAdd, add);
}
Tensor operator-=(const Tensor& target, const Operand& operand) {
  return arithmetic(target, operand, BinaryOp::kSubtract, subtract);
}
Tensor operator*=(const Tensor& target, const Operand& operand) {
  return arithmetic(target, operand, BinaryOp::kMultiply, multiply);
}
Tensor operator/=(const Tensor& target, const Operand& operand) {
  return arithmetic(target, operand, BinaryOp::kDivide, divide);
}

}  // namespace nybble
