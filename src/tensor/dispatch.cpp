#include "tensor/dispatch.h"

#include <algorithm>
#include <array>

#include "backends/backend.h"
#include "core/message.h"
#include "tensor/launch.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

Backend& common_backend(const Op& op, Tensors tensors, Backend* backend = nullptr) {
  for (const Tensor& tensor : tensors) {
    if (!tensor.defined()) continue;
    Backend* own = array_of(tensor).buffer->backend;
    if (backend != nullptr && own != backend) {
      throw DeviceError(message(op.name, ": got tensors on ", backend->name(), " and ", own->name(),
                                "; move them to one device"));
    }
    backend = own;
  }
  return *backend;
}

// The arrays of some tensors, as a kernel takes them.
class ArrayList {
 public:
  explicit ArrayList(Tensors tensors) : size_(tensors.size()) {
    if (size_ > few_.size()) many_.resize(size_);
    std::ranges::transform(tensors, many_.empty() ? few_.data() : many_.data(),
                           [](const Tensor& x) { return x.defined() ? &array_of(x) : nullptr; });
  }

  Arrays arrays() const { return {many_.empty() ? few_.data() : many_.data(), size_}; }

 private:
  std::size_t size_;
  std::array<const Array*, 8> few_{};
  std::vector<const Array*> many_;
};

// `inputs` as the op's kernel takes them; `decoded` holds them if they had to change.
Tensors decode(const Op& op, Tensors inputs, std::vector<Tensor>& decoded) {
  const auto is_encoded = [](const Tensor& x) { return x.defined() && !array_of(x).is_plain(); };
  if (op.takes_encoded || std::ranges::none_of(inputs, is_encoded)) return inputs;
  for (const Tensor& x : inputs) decoded.push_back(is_encoded(x) ? x.dequantize() : x);
  return decoded;
}

void run(const Op& op, const Primitive& primitive, Backend& backend, Tensors inputs,
         std::span<const TensorSpec> specs, std::span<Tensor> outputs) {
  const std::uint64_t context = admit(op.name, inputs);
  std::vector<Tensor> decoded;
  inputs = decode(op, inputs, decoded);
  const ArrayList operands(inputs);
  Capture* capture = capture_of(op.name, operands.arrays());
  for (std::size_t i = 0; i < specs.size(); ++i) {
    outputs[i] = wrap(allocate_array(op.name, specs[i], backend, capture));
    outputs[i].impl().context = context;
  }
  launch({op.name, primitive, backend, operands.arrays(), ArrayList(outputs).arrays()}, capture);
  if (will_record(inputs)) record(op, primitive, inputs, outputs);
}

}  // namespace

Tensor dispatch(const Op& op, const Primitive& primitive, Tensors inputs,
                const TensorSpec& output) {
  Backend& backend = common_backend(op, inputs);
  if (op.decomposition != nullptr && !backend.supports(primitive, output.dtype)) {
    return op.decomposition(primitive, inputs);
  }
  Tensor result;
  run(op, primitive, backend, inputs, {&output, 1}, {&result, 1});
  return result;
}

std::vector<Tensor> dispatch_many(const Op& op, const Primitive& primitive, Tensors inputs,
                                  std::span<const TensorSpec> outputs) {
  std::vector<Tensor> results(outputs.size());
  run(op, primitive, common_backend(op, inputs), inputs, outputs, results);
  return results;
}

void dispatch_into(const Op& op, const Primitive& primitive, std::initializer_list<Tensor> inputs,
                   std::initializer_list<Tensor> targets) {
  Backend& backend = common_backend(op, targets, &common_backend(op, inputs));
  const std::uint64_t context = admit(op.name, inputs);
  for (const Tensor& target : targets) {
    if (context != 0 && target.impl().context != 0 && target.impl().context != context) {
      throw ContextError(message(op.name, ": got tensors of two contexts; make them all in one"));
    }
  }
  if (will_record(inputs) || will_record(targets)) {
    throw ContextError(
        message(op.name, ": has no derivative; detach its operands, or call it under no_grad"));
  }
  std::vector<Tensor> decoded;
  const ArrayList sources(decode(op, inputs, decoded));
  const ArrayList written(targets);
  launch({op.name, primitive, backend, sources.arrays(), written.arrays(), /*in_place=*/true},
         capture_of(op.name, written.arrays(), capture_of(op.name, sources.arrays())));
  for (const Tensor& target : targets) ++array_of(target).buffer->version;
}

Tensor allocate_target(const Op& op, std::initializer_list<Tensor> inputs, const TensorSpec& spec) {
  Capture* capture = capture_of(op.name, ArrayList(inputs).arrays());
  return wrap(allocate_array(op.name, spec, common_backend(op, inputs), capture));
}

Tensor dispatch_view(const Op& op, const Primitive& primitive, const Tensor& x, Array view) {
  const Tensors inputs(&x, 1);
  const std::uint64_t context = admit(op.name, inputs);
  Tensor result = wrap(std::move(view));
  TensorImpl& impl = result.impl();
  impl.context = context;
  impl.is_view = true;
  impl.hides_history = x.impl().hides_history || (thread_mode().no_grad && x.requires_grad());
  impl.recorded_version = x.impl().recorded_version;
  if (will_record(inputs)) record(op, primitive, inputs, {&result, 1});
  return result;
}

Tensor dispatch_composite(const Op& op, const Primitive& primitive,
                          std::initializer_list<Tensor> inputs, FunctionRef<Tensor()> compute) {
  common_backend(op, inputs);
  const std::uint64_t context = admit(op.name, inputs);
  Tensor result;
  {
    const ScopedRecording off(false);
    // Within a builder's scope, `compute` may write symbols to the tensors that it makes.
    Route route = thread_route();
    route.capture = capture_of(op.name, ArrayList(inputs).arrays(), route.capture);
    const ScopedRoute inside(route);
    result = compute();
  }
  result.impl().context = context;
  if (will_record(inputs)) record(op, primitive, inputs, {&result, 1});
  return result;
}

}  // namespace nybble
