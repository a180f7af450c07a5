#include "core/shapes.h"

#include <algorithm>
#include <ostream>

#include "core/message.h"
#include "nybble/error.h"

namespace nybble {

void check_shape(std::string_view op, const Shape& shape) {
  if (shape.size() > kMaxRank) {
    throw ShapeError(message(op, ": got ", shape.size(), " axes; the limit is ", kMaxRank));
  }
  // Leaves room for the widest dtype. An empty axis does not excuse the others, which set strides.
  constexpr Index kMaxElements = Index{1} << 58;
  Index count = 1;
  for (const Index size : shape) {
    if (size < 0) throw ShapeError(message(op, ": shape ", shape, " has a negative size"));
    if (__builtin_mul_overflow(count, std::max<Index>(size, 1), &count) || count > kMaxElements) {
      throw ShapeError(message(op, ": shape ", shape, " is too large; the limit is 2^58 elements"));
    }
  }
}

Strides row_major_strides(const Shape& shape) {
  Strides strides = shape;
  Index step = 1;
  for (Index axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = step;
    step *= std::max<Index>(shape[axis], 1);
  }
  return strides;
}

bool is_row_major(const Shape& shape, const Strides& strides) {
  Index step = 1;
  for (Index axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != step) return element_count(shape) == 0;
    step *= shape[axis];
  }
  return true;
}

std::optional<Strides> reshaped_strides(const Shape& shape, const Strides& strides,
                                        const Shape& new_shape) {
  if (is_row_major(shape, strides)) return row_major_strides(new_shape);

  // From the last axis, merge old axes into evenly spaced runs, and cut new axes out of each run.
  Strides result = new_shape;
  Index old_axis = shape.size() - 1;
  Index run_size = 1;
  Index run_stride = 1;
  for (Index axis = new_shape.size() - 1; axis >= 0; --axis) {
    for (; run_size % new_shape[axis] != 0; --old_axis) {
      if (shape[old_axis] == 1) continue;
      if (run_size == 1) {
        run_stride = strides[old_axis];
      } else if (strides[old_axis] != run_stride * run_size) {
        return std::nullopt;
      }
      run_size *= shape[old_axis];
    }
    result[axis] = run_stride;
    run_stride *= new_shape[axis];
    run_size /= new_shape[axis];
  }
  return result;
}

Index normalize_axis(std::string_view op, Index axis, Index rank) {
  if (axis < -rank || axis >= rank) {
    throw ShapeError(message(op, ": axis ", axis, " is out of range for a tensor of rank ", rank));
  }
  return axis < 0 ? axis + rank : axis;
}

Axes normalize_axes(std::string_view op, const Axes& axes, Index rank) {
  Axes result;
  for (const Index axis : axes) {
    const Index normal = normalize_axis(op, axis, rank);
    if (std::ranges::find(result, normal) != result.end()) {
      throw ShapeError(message(op, ": duplicate axis ", normal, " in ", axes));
    }
    result.push_back(normal);
  }
  return result;
}

Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const Index skipped = result.size() - shorter.size();
  for (Index axis = 0; axis < shorter.size(); ++axis) {
    Index& size = result[skipped + axis];
    if (size == 1) {
      size = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != size) {
      throw ShapeError(message(op, ": shapes ", a, " and ", b,
                               " do not broadcast; from the last axis, sizes must be equal or 1"));
    }
  }
  return result;
}

bool broadcasts_to(const Shape& shape, const Shape& target) {
  return shape.size() <= target.size() &&
         std::equal(shape.begin(), shape.end(), target.end() - shape.size(),
                    [](Index size, Index wanted) { return size == 1 || size == wanted; });
}

Strides broadcast_strides(const Shape& shape, const Strides& strides, const Shape& target) {
  Strides result = Strides::filled(target.size(), 0);
  const Index skipped = target.size() - shape.size();
  for (Index axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == target[skipped + axis]) result[skipped + axis] = strides[axis];
  }
  return result;
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  out << '[';
  for (Index axis = 0; axis < shape.size(); ++axis) out << (axis > 0 ? ", " : "") << shape[axis];
  return out << ']';
}

}  // namespace nybble
