#include "tensor/dispatch.h"

#include <algorithm>
#include <array>

#include "backends/backend.h"
#include "core/message.h"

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

void launch(const Op& op, const Primitive& primitive, Backend& backend, Tensors inputs,
            Tensors outputs) {
  const auto is_empty = [](const Tensor& x) { return x.size() == 0 && !array_of(x).scales; };
  if (std::ranges::all_of(outputs, is_empty)) return;

  const auto is_encoded = [](const Tensor& x) { return x.defined() && !array_of(x).is_plain(); };
  std::vector<Tensor> decoded;
  if (!op.takes_encoded && std::ranges::any_of(inputs, is_encoded)) {
    for (const Tensor& x : inputs) decoded.push_back(is_encoded(x) ? x.dequantize() : x);
    inputs = decoded;
  }
  backend.run(primitive, ArrayList(inputs).arrays(), ArrayList(outputs).arrays());
}

}  // namespace

Tensor dispatch(const Op& op, const Primitive& primitive, Tensors inputs,
                const TensorSpec& output) {
  Backend& backend = common_backend(op, inputs);
  Tensor result = wrap(allocate_array(op.name, output, backend));
  launch(op, primitive, backend, inputs, {&result, 1});
  return result;
}

std::vector<Tensor> dispatch_many(const Op& op, const Primitive& primitive, Tensors inputs,
                                  std::span<const TensorSpec> outputs) {
  Backend& backend = common_backend(op, inputs);
  std::vector<Tensor> results;
  results.reserve(outputs.size());
  for (const TensorSpec& spec : outputs)
    results.push_back(wrap(allocate_array(op.name, spec, backend)));
  launch(op, primitive, backend, inputs, results);
  return results;
}

void dispatch_into(const Op& op, const Primitive& primitive, std::initializer_list<Tensor> inputs,
                   std::initializer_list<Tensor> targets) {
  Backend& backend = common_backend(op, targets, &common_backend(op, inputs));
  launch(op, primitive, backend, inputs, targets);
  for (const Tensor& target : targets) ++array_of(target).buffer->version;
}

Tensor dispatch_view(const Op& /*op*/, const Primitive& /*primitive*/, const Tensor& /*x*/,
                     Array view) {
  return wrap(std::move(view));
}

}  // namespace nybble
