#include "core/message.h"
#include "io/file_error.h"
#include "nn/parameters.h"
#include "nybble/nybble.h"

namespace nybble::nn {
namespace {

Tensor fitted(const Tensor& value, const Tensor& target) {
  const Tensor moved = value.detach().to(target.device());
  if (moved.format()) return moved.copy();
  Tensor values = moved.cast(target.dtype()).copy();
  if (!target.format()) return values;
  // On a handle of its own, so that a value which the format refuses changes nothing.
  Tensor scratch = target.detach();
  set_data(scratch, values);
  return scratch;
}

}  // namespace

TensorMap Module::parameters() const {
  TensorMap result = distinct(tensors_);
  std::erase_if(result, [](const auto& entry) { return !entry.second.requires_grad(); });
  return result;
}

TensorMap Module::state() const {
  TensorMap result = tensors_;
  std::erase_if(result, [](const auto& entry) { return entry.second.size() == 0; });
  return result;
}

void Module::load_state(const TensorMap& values) const { nn::load_state(tensors_, values); }

void Module::freeze() const {
  for (const auto& [name, tensor] : tensors_) tensor.set_requires_grad(false);
}

void Module::to(Device device) const {
  // All are moved before any is replaced, so that a failure leaves the module on one device.
  std::vector<std::pair<Tensor, Tensor>> changes;
  for (const auto& [name, tensor] : distinct(tensors_)) {
    if (tensor.device() != device) changes.emplace_back(tensor, tensor.detach().to(device));
  }
  for (const auto& [tensor, moved] : changes) set_data(tensor, moved);
}

Tensor Module::add(const std::string& name, const Tensor& tensor) {
  if (!tensor.defined()) throw ValueError(message("Module: '", name, "' is undefined"));
  if (!tensors_.emplace(name, tensor).second) {
    throw ValueError(message("Module: the name '", name, "' is taken"));
  }
  return tensor;
}

void load_state(const TensorMap& targets, const TensorMap& values) {
  for (const auto& [name, value] : values) {
    if (targets.contains(name)) continue;
    throw ValueError(message("load_state: the module has no tensor '", printable(name), "'"));
  }
  std::vector<std::pair<Tensor, Tensor>> changes;
  for (const auto& [name, target] : targets) {
    const auto found = values.find(name);
    if (found == values.end()) {
      if (target.size() == 0) continue;
      if (name == "scaling" || name.ends_with(".scaling")) {
        changes.emplace_back(target, zeros({0}, DType::kFloat32, target.device()));
        continue;
      }
      throw ValueError(message("load_state: there is no value for '", name, "'"));
    }
    if (target.size() != 0 && found->second.shape() != target.shape()) {
      throw ShapeError(message("load_state: got ", found->second.shape(), " for '", name,
                               "', which is ", target.shape()));
    }
    changes.emplace_back(target, fitted(found->second, target));
  }
  for (const auto& [target, value] : changes) set_data(target, value);
}

}  // namespace nybble::nn
