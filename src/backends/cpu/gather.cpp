// Reading and writing at positions that a tensor holds.

#include <algorithm>
#include <cstring>
#include <optional>

#include "backends/cpu/loops.h"
#include "backends/cpu/run.h"
#include "core/parallel.h"
#include "nybble/device.h"

namespace nybble::cpu {
namespace {

// Some neighbouring axes of an array, counted through in row-major order.
class AxisGroup {
 public:
  AxisGroup(const Array& array, Index first, Index last) {
    for (Index axis = first; axis < last; ++axis) {
      const Index size = array.shape[axis];
      if (size == 1) continue;
      const Index step = array.strides[axis] * itemsize(array.dtype);
      if (sizes_.empty() || steps_.back() != step * size) {
        sizes_.push_back(1);
        steps_.push_back(0);
      }
      sizes_.back() *= size;
      steps_.back() = step;
    }
    if (sizes_.empty()) {
      sizes_.push_back(1);
      steps_.push_back(itemsize(array.dtype));
    }
  }

  Index count() const { return element_count(sizes_); }
  // The bytes between neighbours, if they are evenly spaced.
  std::optional<Index> even_step() const {
    return steps_.size() == 1 ? std::optional(steps_[0]) : std::nullopt;
  }

  // In bytes.
  Index offset(Index position) const {
    Index total = 0;
    for (Index axis = sizes_.size() - 1; axis > 0; --axis) {
      total += position % sizes_[axis] * steps_[axis];
      position /= sizes_[axis];
    }
    return total + position * steps_[0];
  }

 private:
  Shape sizes_;
  Strides steps_;
};

// The usual sizes of one element become a single move.
void copy_bytes(std::byte* to, const std::byte* from, Index bytes) {
  if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else if (bytes == 8) {
    std::memcpy(to, from, 8);
  } else {
    std::memcpy(to, from, static_cast<std::size_t>(bytes));
  }
}

// An array as [A, N, B]. A row is the B elements at one place in A and N.
struct Rows {
  Rows(const Array& array, const primitive::Gather& at)
      : outer(array, 0, at.axis),
        indexed(array, at.axis, at.axis + at.rank),
        inner(array, at.axis + at.rank, array.ndim()),
        item(itemsize(array.dtype)),
        length(inner.count()),
        is_dense(inner.even_step() == item) {}

  // Copies the rows at `positions`, counted from `source`, to contiguous `values`.
  void read(const std::byte* source, std::span<const Index> positions, std::byte* values) const {
    if (const std::optional<Index> step = indexed.even_step(); step && is_dense) {
      // Locals, because a store of bytes makes the compiler reload every member.
      const Index bytes = length * item;
      for (const Index position : positions) {
        copy_bytes(values, source + position * *step, bytes);
        values += bytes;
      }
      return;
    }
    for (const Index position : positions) {
      const std::byte* row = source + indexed.offset(position);
      const Index piece = is_dense ? length : 1;
      for (Index i = 0; i < length; i += piece, values += piece * item) {
        copy_bytes(values, row + inner.offset(i), piece * item);
      }
    }
  }

  void write(std::byte* row, const std::byte* values) const {
    if (is_dense) {
      copy_bytes(row, values, length * item);
    } else {
      for (Index i = 0; i < length; ++i) copy_bytes(row + inner.offset(i), values + i * item, item);
    }
  }

  AxisGroup outer;
  AxisGroup indexed;
  AxisGroup inner;
  Index item;
  Index length;
  bool is_dense;
};

void add_one_float(const void* const* operands, void* sum, Index /*count*/) {
  *static_cast<float*>(sum) =
      *static_cast<const float*>(operands[0]) + *static_cast<const float*>(operands[1]);
}

// Gradients of indexing add single floats, for which a vector loop is all overhead.
Loop adding_loop(DType dtype, Index length) {
  if (dtype == DType::kFloat32 && length == 1) return add_one_float;
  return binary_loop(primitive::BinaryOp::kAdd, dtype);
}

}  // namespace

void run(const primitive::Gather& params, Arrays in, Arrays out) {
  const Rows rows(*in[0], params);
  const auto* positions = in[1]->data<const Index>();
  const Index count = in[1]->size();
  parallel_ranges(rows.outer.count() * count, rows.length, [&](Index begin, Index end) {
    for (Index a = begin / count; a * count < end; ++a) {
      const Index first = std::max<Index>(begin - a * count, 0);
      const Index last = std::min(count, end - a * count);
      rows.read(in[0]->data() + rows.outer.offset(a), {positions + first, positions + last},
                out[0]->data() + (a * count + first) * rows.length * rows.item);
    }
  });
}

// Each thread owns a range of the result's rows and picks their updates out of the whole list, so
// a row gets its updates in order however the rows are shared out.
void run(const primitive::Scatter& params, Arrays in, Arrays out) {
  const Array& y = *out[0];
  if (in[0] != out[0]) run(primitive::Copy{}, in.first(1), out);

  const Rows rows(y, params.at);
  const auto* positions = in[1]->data<const Index>();
  const Index count = in[1]->size();
  const Index size = rows.indexed.count();
  const Loop add = params.add ? adding_loop(y.dtype, rows.length) : nullptr;

  constexpr Index kUpdatesPerThread = 32768;
  const Index total = rows.outer.count() * size;
  const Index share =
      ceil_div(total, std::clamp<Index>(in[2]->size() / kUpdatesPerThread, 1, threads()));
  parallel_for(ceil_div(total, share), [&](Index part) {
    const Index begin = part * share;
    const Index end = std::min(total, begin + share);
    for (Index a = begin / size; a * size < end; ++a) {
      std::byte* target = y.data() + rows.outer.offset(a);
      for (Index p = 0; p < count; ++p) {
        if (const Index owned = a * size + positions[p]; owned < begin || owned >= end) continue;
        std::byte* row = target + rows.indexed.offset(positions[p]);
        const std::byte* update = in[2]->data() + (a * count + p) * rows.length * rows.item;
        if (add != nullptr) {
          const void* const operands[] = {row, update};
          add(operands, row, rows.length);
        } else {
          rows.write(row, update);
        }
      }
    }
  });
}

}  // namespace nybble::cpu
