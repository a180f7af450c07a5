#include "tensor/node.h"

namespace nybble {

SavedValues::SavedValues(const Array& array)
    : buffer_(array.buffer), offset_(array.offset), version_(version_of(array)) {
  if (!array.is_plain() || array.strides != row_major_strides(array.shape))
    layout_ = std::make_unique<Array>(array);
  count_saves(1);
}

void SavedValues::count_saves(int change) const {
  if (layout_) {
    for_each_part(*layout_, [change](const Array& part) { part.buffer->saves += change; });
  } else {
    buffer_->saves += change;
  }
}

Array SavedValues::array(const Shape& shape, DType dtype) const {
  return layout_ ? *layout_ : Array{buffer_, offset_, shape, row_major_strides(shape), dtype};
}

Node::~Node() {
  // The outermost destructor on a thread releases every ancestor in a loop; the others only hand
  // it their inputs. A closure goes the same way, since it may hold tensors.
  static thread_local std::vector<std::shared_ptr<void>>* pending = nullptr;
  std::vector<std::shared_ptr<void>> own;
  const bool outermost = pending == nullptr;
  if (outermost) pending = &own;
  try {
    for (Slot& slot : slots) {
      if (slot.edge.node.use_count() == 1 || (slot.edge.node && !outermost)) {
        pending->push_back(std::move(slot.edge.node));
      } else {
        slot.edge.node.reset();
      }
    }
    if (closure) pending->emplace_back(std::move(closure));
  } catch (const std::bad_alloc&) {
    slots.clear();  // With no room in the list, these are released one level deeper.
  }
  if (!outermost) return;
  while (!own.empty()) {
    const std::shared_ptr<void> last = std::move(own.back());
    own.pop_back();
  }
  pending = nullptr;
}

std::shared_ptr<Node> make_leaf(const Tensor& x) {
  const Array& array = array_of(x);
  auto leaf = std::make_shared<Node>();
  leaf->slots.push_back(
      {.shape = array.shape, .dtype = array.dtype, .backend = array.buffer->backend});
  leaf->context = x.impl().context;
  return leaf;
}

}  // namespace nybble
