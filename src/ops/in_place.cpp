#include "nybble/ops/in_place.h"

#include "nybble/ops/logic.h"
#include "nybble/ops/math.h"
#include "nybble/quantize.h"
#include "ops/checks.h"
#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/encode.h"
#include "ops/in_place.h"
#include "ops/parts.h"
#include "tensor/launch.h"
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

std::string_view why_read_only(const Array& array) {
  if (array.packed) return "it is packed";
  if (array.quantized && array.quantized->is_entangled) {
    return "it shares a scale or a columnwise copy with values outside it";
  }
  if (!array.quantized && !array.buffer->read_only) return "it repeats its elements";
  return "it was loaded from a file, wraps constant memory, or is a view of a quantized tensor "
         "that had to be a copy";
}

void check_recordable(const Tensor& target) {
  const TensorImpl& impl = target.impl();
  if (impl.edge.node && impl.edge.node->is_variable()) {
    throw ContextError(
        message(kInPlace.name, ": the target is a variable; change it under no_grad"));
  }
  if (predates_compile(target)) {
    throw ContextError(message(
        kInPlace.name, ": inside compile, an argument or state cannot take a tracked value, ",
        "since a run has no derivative; detach the value, or use no_grad"));
  }
  if (impl.is_view) {
    throw ContextError(message(kInPlace.name,
                               ": the target is a view, and it or the operand is tracked; ",
                               "assign to an index of the whole tensor, or write to a copy"));
  }
}

// Copies the parts of `encoded` over those of `target`, unless `skipped` is given and true.
void overwrite_parts(const Tensor& target, const Tensor& encoded, const Tensor& skipped) {
  const Parts to = parts_of(target);
  const Parts from = parts_of(encoded);
  for (const auto part : kArrayParts) {
    if (!(to.*part).defined()) continue;
    copy_into(to.*part, skipped.defined() ? where(skipped, to.*part, from.*part) : from.*part);
  }
  if (to.columnwise.defined()) overwrite_parts(to.columnwise, from.columnwise, skipped);
}

// `value` in the encoding of quantized `model`.
Tensor encode_like(const Tensor& model, const Tensor& value, DType dtype,
                   const Tensor& multiplier = {}) {
  const Quantized& parts = *array_of(model).quantized;
  return encode(value, parts.encoding, dtype,
                {.multiplier = multiplier, .columnwise = parts.columnwise.has_value()});
}

bool is_stored_alike(const Tensor& a, const Tensor& b) {
  const Quantized* first = array_of(a).quantized.get();
  const Quantized* second = array_of(b).quantized.get();
  return first != nullptr && second != nullptr && a.shape() == b.shape() &&
         first->encoding == second->encoding && (second->columnwise || !first->columnwise);
}

// `value` has the target's dtype.
void write(const Tensor& target, const Tensor& value) {
  const ScopedRecording off(false);
  if (is_stored_alike(target, value)) {
    overwrite_parts(target, value.copy(), {});  // Quantizing again would round again.
  } else if (target.format()) {
    overwrite_parts(target,
                    encode_like(target, broadcast_to(value, target.shape()), target.dtype()), {});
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
  adopt_context(target, b.impl().context);
  return target;
}

}  // namespace

void check_target(const Tensor& target) {
  if (target.impl().hides_history && !thread_mode().no_grad) {
    throw ContextError(message(
        kInPlace.name, ": the target is a view of a tracked tensor that was taken under no_grad; ",
        "write to it under no_grad too"));
  }
  if (!target.is_writable()) {
    throw ValueError(message(kInPlace.name, ": the target of shape ", target.shape(),
                             " is read-only: ", why_read_only(array_of(target)),
                             ". Write to a copy"));
  }
}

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
    write(target, target.format() ? source : result);
    impl.edge = result.impl().edge;
    impl.recorded_version = ++impl.array.buffer->recorded_version;
  } else {
    write(target, source);
  }
  adopt_context(target, context);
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

void requantize(const Tensor& target, const Tensor& x, const RequantizeOptions& options) {
  constexpr std::string_view kOp = "requantize";
  const Encoding& encoding = encoding_of(kOp, target);
  check_target(target);
  require_floating(kOp, "x", x.dtype());
  if (x.shape() != target.shape()) {
    throw ShapeError(message(kOp, ": got x ", x.shape(), " for a target of ", target.shape(),
                             "; expected one shape, or use set_data"));
  }
  if (options.multiplier) require_option(kOp, *encoding.format, "multiplier");
  admit(kOp, std::array{target, x});
  if (will_record({target, x})) {
    throw ContextError("requantize: has no derivative; call it under no_grad, or use assign");
  }
  const ScopedRecording off(false);
  const Tensor skipped =
      options.skip ? reshape(single_value(kOp, "skip", *options.skip), {}) == 1 : Tensor();
  const Tensor multiplier =
      options.multiplier ? single_value(kOp, "multiplier", *options.multiplier) : Tensor();
  // Skipped values may be ones that the format refuses.
  Tensor values = skipped.defined() ? where(skipped, 0, x) : x;
  // Only palettes keep values in their dtype, which may overflow.
  if (encoding.family() == Family::kPalette) values = values.cast(target.dtype());
  overwrite_parts(target, encode_like(target, values, target.dtype(), multiplier), skipped);
}

void set_data(const Tensor& target, const Tensor& value) {
  if (is_recorded_result(target)) {
    throw ContextError("set_data: the target is a recorded result; detach it first");
  }
  const bool is_variable = target.requires_grad();
  if (is_variable && !is_differentiable(value.dtype())) {
    throw DTypeError(message("set_data: got ", value.dtype(), " for a variable; expected floats"));
  }
  if (predates_compile(target)) {
    throw ContextError(
        "set_data: inside compile, a tensor from outside keeps its storage; use assign");
  }
  const std::uint64_t context = admit("set_data", std::array{target, value});
  Tensor source = value;
  if (target.format() && !value.format()) {
    require_floating("set_data", "value", value.dtype());
    encoding_of("set_data", target).check("set_data", value.shape());
    source = encode_like(target, value, value.dtype());
  }
  TensorImpl replacement(array_of(source));
  replacement.context = context;
  if (!is_variable) replacement.recorded_version.reset();
  target.impl() = std::move(replacement);
  if (is_variable) target.impl().edge = {make_leaf(target)};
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
