#include "nybble/ops/indexing.h"

#include "nybble/ops/in_place.h"
#include "nybble/ops/math.h"
#include "ops/axes.h"
#include "ops/elementwise.h"
#include "ops/in_place.h"
#include "ops/positions.h"
#include "ops/slices.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

using Subscripts = std::span<const Subscript>;

template <class T>
bool is(const Subscript& subscript) {
  return std::holds_alternative<T>(subscript.value());
}

Index axes_taken(const Subscript& subscript) {
  if (const auto* indices = std::get_if<Tensor>(&subscript.value())) {
    return indices->dtype() == DType::kBool ? indices->ndim() : 1;
  }
  return is<Index>(subscript) || is<Slice>(subscript) ? 1 : 0;
}

// What some subscripts select: a view and, if there are tensors among them, positions in it.
class Selection {
 public:
  Selection(std::string_view op, const Tensor& x, Subscripts subscripts) : op_(op), view_(x) {
    untaken_ = x.ndim();
    for (const Subscript& subscript : subscripts) untaken_ -= axes_taken(subscript);
    if (untaken_ < 0) {
      throw IndexError(message(op, ": got subscripts for ", x.ndim() - untaken_, " axes; shape ",
                               x.shape(), " has only ", x.ndim()));
    }
    if (std::ranges::count_if(subscripts, is<Ellipsis>) > 1) {
      throw IndexError(message(op, ": got several ellipses; expected one at most"));
    }

    // In NumPy, tensors and integers that stand together give their axes in that place. If anything
    // stands between them, their axes come first.
    Index groups = 0;
    bool in_group = false;
    for (const Subscript& subscript : subscripts) {
      const bool is_pick = is<Tensor>(subscript) || is<Index>(subscript);
      if (is_pick && !in_group) at_.axis = ++groups == 1 ? axis_ : 0;
      in_group = is_pick;
      std::visit([this](const auto& entry) { apply(entry); }, subscript.value());
    }
    at_.rank = picked_.size();
    if (positions_.defined() && groups > 1) {
      view_ = transpose(view_, joined(picked_, other_axes(picked_, view_.ndim())));
    }
    if (is_view() && &view_.impl() == &x.impl()) view_ = reshape(x, x.shape());
  }

  bool is_view() const { return !positions_.defined(); }
  const Tensor& view() const { return view_; }
  Shape shape() const {
    return is_view() ? view_.shape() : gathered_shape(view_.shape(), positions_, at_);
  }

  Tensor read() const { return is_view() ? view_ : gather_at(view_, positions_, at_); }

  void write(const Tensor& values) const {
    if (is_view()) {
      assign(view_, values);
    } else {
      write_at(view_, positions_, broadcast_to(values, shape()), at_);
    }
  }

 private:
  void apply(Ellipsis /*ellipsis*/) { advance(untaken_); }

  void apply(NewAxis /*axis*/) { view_ = expand_dims(view_, axis_++); }

  void apply(const Slice& range) {
    if (range.step == 0) throw ValueError(message(op_, ": a slice's step cannot be zero"));
    view_ = clamped_slice(view_, axis_, range);
    advance(1);
  }

  void apply(Index index) {
    const Index size = view_.shape(axis_);
    if (index < -size || index >= size) {
      throw IndexError(message(op_, ": index ", index, " is outside axis ", source_axis_,
                               " of size ", size, "; expected -size <= index < size"));
    }
    view_ = squeeze(slice_of_size(view_, {axis_, index < 0 ? index + size : index, 1}, 1), axis_);
    ++source_axis_;
  }

  void apply(const Tensor& indices) {
    const bool is_mask = indices.dtype() == DType::kBool;
    const Index rank = is_mask ? indices.ndim() : 1;
    const Shape sizes = sizes_between(view_.shape(), axis_, axis_ + rank);
    if (is_mask && indices.shape() != sizes) {
      throw IndexError(message(op_, ": got a mask of shape ", indices.shape(), " at axis ",
                               source_axis_, "; expected ", sizes));
    }
    const Tensor own =
        is_mask ? true_positions(indices) : wrap_indices(op_, indices, source_axis_, sizes[0]);
    positions_ = is_view() ? own : combined(own, element_count(sizes));
    picked_ = joined(picked_, axis_range(axis_, axis_ + rank));
    advance(rank);
  }

  // The positions so far, extended by `own` along further axes of `size` elements.
  Tensor combined(const Tensor& own, Index size) const {
    try {
      broadcast_shapes(op_, positions_.shape(), own.shape());
    } catch (const ShapeError& error) {
      throw IndexError(error.what());  // As in NumPy.
    }
    return positions_ * size + own;
  }

  void advance(Index axes) {
    axis_ += axes;
    source_axis_ += axes;
  }

  std::string_view op_;
  Tensor view_;
  Tensor positions_;
  primitive::Gather at_{};
  Axes picked_;            // The view's axes that tensors index.
  Index untaken_ = 0;      // How many axes the ellipsis stands for.
  Index axis_ = 0;         // Where the next subscript applies, in the view
  Index source_axis_ = 0;  // and in the tensor that the user gave.
};

// `value` as a tensor that broadcasts to `shape`. NumPy lets it have extra leading axes of size 1.
Tensor fitted(const Tensor& target, const Operand& value, const Shape& shape) {
  const Tensor given = as_tensor("assign", value, target.dtype(), target.device());
  Tensor source = given;
  while (source.ndim() > shape.size() && source.shape(0) == 1) source = squeeze(source, 0);
  if (!broadcasts_to(source.shape(), shape)) {
    throw ShapeError(message("assign: a value of shape ", given.shape(),
                             " does not broadcast to the selection's ", shape));
  }
  return source;
}

}  // namespace

Tensor Tensor::operator[](const Subscript& subscript) const {
  return Selection("index", *this, {&subscript, 1}).read();
}
Tensor Tensor::operator[](std::initializer_list<Subscript> subscripts) const {
  return Selection("index", *this, {subscripts.begin(), subscripts.size()}).read();
}
Tensor Tensor::operator[](const std::vector<Subscript>& subscripts) const {
  return Selection("index", *this, subscripts).read();
}

void assign(const Tensor& target, const std::vector<Subscript>& subscripts, const Operand& value) {
  check_target(target);
  const Selection selection("assign", target, subscripts);
  if (target.format() && !(selection.is_view() && selection.view().format())) {
    throw ValueError(message("assign: got part of a tensor in ", *target.format(),
                             " that is not a run of whole blocks; dequantize it first"));
  }
  const Tensor source = fitted(target, value, selection.shape());
  const std::uint64_t context = admit("assign", std::array{target, source});
  if (target.format() || !will_record({target, source})) {
    selection.write(source);
    adopt_context(target, context);
    return;
  }
  // The same subscripts, applied to each element's number, say which elements change.
  const Tensor numbers = reshape(all_positions(target.size(), target.device()), target.shape());
  const Tensor positions = numbers[subscripts];
  assign(target,
         set_at(target, positions, broadcast_to(source, positions.shape()), {0, target.ndim()}));
}

Tensor take(const Tensor& x, const Tensor& indices, std::optional<Index> axis) {
  if (!axis) return gather_at(x, wrap_indices("take", indices, 0, x.size()), {0, x.ndim()});
  const Index at = normalize_axis("take", *axis, x.ndim());
  return gather_at(x, wrap_indices("take", indices, at, x.shape(at)), {at, 1});
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, Index axis) {
  const Index rank = x.ndim();
  axis = normalize_axis("take_along_axis", axis, rank);
  const Axes others = other_axes({axis}, rank);
  const auto fits = [&](Index other) {
    return x.shape(other) == indices.shape(other) || x.shape(other) == 1 ||
           indices.shape(other) == 1;
  };
  if (indices.ndim() != rank || !std::ranges::all_of(others, fits)) {
    throw ShapeError(message("take_along_axis: got x ", x.shape(), " and indices ", indices.shape(),
                             "; expected one rank, and sizes that broadcast outside axis ", axis));
  }
  const Tensor within = wrap_indices("take_along_axis", indices, axis, x.shape(axis));
  if (within.size() == 0 || x.size() == 0) {
    // Numbering the other axes could take any amount of memory.
    Shape lines = x.shape();
    lines[axis] = 1;
    return gather_at(
        x, broadcast_to(within, broadcast_shapes("take_along_axis", lines, within.shape())),
        {0, rank});
  }
  const Strides steps = row_major_strides(x.shape());
  Tensor line_starts = all_positions(1, x.device());
  for (const Index other : others) {
    line_starts = line_starts +
                  along_axis(all_positions(x.shape(other), x.device()) * steps[other], other, rank);
  }
  return gather_at(x, line_starts + within * steps[axis], {0, rank});
}

std::vector<Tensor> nonzero(const Tensor& x) {
  if (x.ndim() == 0) throw ShapeError("nonzero: got a scalar; expected at least one axis");
  std::vector<Tensor> indices(x.ndim());
  Tensor rest = true_positions(x);
  for (Index axis = x.ndim() - 1; axis > 0; --axis) {
    const Index size = std::max<Index>(x.shape(axis), 1);
    indices[axis] = remainder(rest, size);
    rest = floor_divide(rest, size);
  }
  indices[0] = rest;
  return indices;
}

}  // namespace nybble
