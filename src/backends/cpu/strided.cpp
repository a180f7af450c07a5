#include "backends/cpu/strided.h"

#include <algorithm>

#include "core/parallel.h"

namespace nybble::cpu {
namespace {

// The operands' common shape, with every two axes merged that all of them step through evenly.
struct Walk {
  explicit Walk(Arrays operands) {
    const Shape& shape = operands[0]->shape;
    for (Index axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) continue;
      std::array<Index, kMaxOperands> steps{};
      bool merges = !sizes.empty();
      for (std::size_t i = 0; i < operands.size(); ++i) {
        const Array& array = *operands[i];
        const Index own_axis = axis - (shape.size() - array.ndim());
        if (own_axis >= 0 && array.shape[own_axis] != 1) steps[i] = array.strides[own_axis];
        merges = merges && strides[i].back() == steps[i] * shape[axis];
      }
      if (!merges) sizes.push_back(1);
      sizes.back() *= shape[axis];
      for (std::size_t i = 0; i < operands.size(); ++i) {
        if (!merges) strides[i].push_back(0);
        strides[i].back() = steps[i];
      }
    }
    if (sizes.empty()) {
      sizes.push_back(1);
      for (Strides& each : strides) each.push_back(1);
    }
  }

  Shape sizes;
  std::array<Strides, kMaxOperands> strides;
};

}  // namespace

void for_each_run(Arrays operands, FunctionRef<void(const Runs&, Index)> body) {
  // Threads split at fixed places: a vector function may choose its method by all its lanes.
  constexpr Index kPiece = 16384;
  const Index size = operands[0]->size();
  const auto is_flat = [size](const Array* array) {
    return array->size() == 1 ||
           (array->size() == size && is_row_major(array->shape, array->strides));
  };
  if (size <= kPiece && std::ranges::all_of(operands, is_flat)) {
    Runs runs;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      runs[i] = {operands[i]->data(), operands[i]->dtype, operands[i]->size() == size ? 1 : 0};
    }
    body(runs, size);
    return;
  }

  const Walk walk(operands);
  const Index last = walk.sizes.size() - 1;
  parallel_for(ceil_div(size, kPiece), [&](Index piece) {
    Index begin = piece * kPiece;
    const Index end = std::min(size, begin + kPiece);
    Shape position = Shape::filled(last + 1, 0);
    for (Index axis = last, rest = begin; rest > 0; --axis) {
      position[axis] = rest % walk.sizes[axis];
      rest /= walk.sizes[axis];
    }
    while (begin < end) {
      Runs runs;
      for (std::size_t i = 0; i < operands.size(); ++i) {
        Index offset = 0;
        for (Index axis = 0; axis <= last; ++axis) offset += position[axis] * walk.strides[i][axis];
        const DType dtype = operands[i]->dtype;
        runs[i] = {operands[i]->data() + offset * itemsize(dtype), dtype, walk.strides[i][last]};
      }
      const Index count = std::min(end - begin, walk.sizes[last] - position[last]);
      body(runs, count);
      begin += count;
      position[last] += count;
      for (Index axis = last; axis > 0 && position[axis] == walk.sizes[axis]; --axis) {
        position[axis] = 0;
        ++position[axis - 1];
      }
    }
  });
}

}  // namespace nybble::cpu
