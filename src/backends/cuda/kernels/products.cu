// Which kernel a product gets.

#include "backends/cuda/kernels/products.cuh"

#include <algorithm>
#include <map>

#include "backends/cuda/kernels/run.h"

namespace nybble::cuda {
namespace {

// A weight is expanded for the tensor cores about this many values at a time.
constexpr Index kSlabValues = Index{1} << 25;

// Calls `body(first, end)` for slabs of `count` rows or columns, of `length` values each.
template <class Body>
void for_each_slab(Index count, Index length, const Body& body) {
  constexpr Index kUnit = 256;
  const Index size = at_least(kSlabValues / at_least(length, 1) / kUnit, 1) * kUnit;
  for (Index first = 0; first < count; first += size) body(first, at_most(first + size, count));
}

// a * b^T of plain arrays with one dtype.
void multiply(const Array& a, const Array& b, const Result& result) {
  // Below these, most of a tile would be padding.
  const bool is_deep = a.shape.back() >= 64;
  const bool fills_tiles = is_deep && at_most(result.rows, result.columns) >= 64;
  const bool is_narrow_float = widened(a.dtype) == DType::kFloat32;
  if (is_narrow_float && a.ndim() == 2 && result.rows <= kFewRows &&
      (is_deep || is_half(a.dtype))) {
    multiply_few_rows(a, Weight::of(b), result);
  } else if (is_half(a.dtype) || a.dtype == DType::kInt8) {
    multiply_tiles(aligned_rows(a, a.dtype), aligned_rows(b, a.dtype), result);
  } else if (is_narrow_float && fills_tiles) {
    multiply_plane_tiles(as_planes(a), as_planes(b), result);
  } else {
    multiply_plainly(a, b, result);
  }
}

// Activations, which are prepared once for all the weights that take them in one form.
class LeftOperand {
 public:
  LeftOperand(const Array& x, Activations activations)
      : x_(x.is_plain() ? as_matrix(x) : x), rows_(row_count(x.shape)), activations_(activations) {}

  /// `y` is a contiguous matrix, and `bias` a vector.
  void multiply_by(const Weight& w, const std::optional<Array>& bias, const Array& y) {
    if (y.size() == 0) return;
    const bool rounds = activations_ == Activations::kInt8;
    const bool by_rows = !w.stored.quantized || w.stored.encoding()->block.columns == 0;
    const Form form = !rounds   ? Form::kAsGiven
                      : by_rows ? Form::kRoundedByRows
                                : Form::kRoundedByBlocks;
    const bool has_integers = rounds && has_levels(w.stored);
    if (rows_ <= kFewRows) {
      has_integers ? multiply_few_rows(codes(form), w, by_rows, Result(y, bias))
                   : multiply_few_rows(floats(form), w, Result(y, bias));
      return;
    }
    for_each_slab(w.rows, w.columns, [&](Index first, Index end) {
      const Weight slab = w.slab(first, end - first);
      const Result result(sliced(y, 1, first, end), bias ? sliced(*bias, 0, first, end) : bias);
      if (has_integers) {
        multiply_level_tiles(codes(form), stored_codes(slab, code_form(form)), *w.stored.encoding(),
                             result);
      } else if (x_.quantized) {
        multiply_fp8_tiles(codes(form), x_.encoding()->element, stored_codes(slab, code_form(form)),
                           w.stored.encoding()->element, result);
      } else if (is_half(x_.dtype)) {
        multiply(x_, slab.values(x_.dtype, 0, w.columns), result);
      } else {
        multiply_plane_tiles(planes(form), as_planes(slab.values(DType::kFloat32, 0, w.columns)),
                             result);
      }
    });
  }

 private:
  enum class Form : std::uint8_t { kAsGiven, kRoundedByRows, kRoundedByBlocks };

  template <class Value, class Make>
  static const Value& kept(std::map<Form, Value>& made, Form form, const Make& make) {
    const auto found = made.find(form);
    return found != made.end() ? found->second : made.emplace(form, make()).first->second;
  }

  CodeRows::Form code_form(Form form) const {
    return form == Form::kRoundedByRows && rows_ > kFewRows ? CodeRows::Form::kWholeRows
                                                            : CodeRows::Form::kStages;
  }

  const CodeRows& codes(Form form) {
    return kept(codes_, form, [&] {
      if (form == Form::kAsGiven)
        return stored_codes({x_, 0, rows_, x_.shape.back()}, code_form(form));
      return rounded_codes(x_, form == Form::kRoundedByRows, code_form(form));
    });
  }

  // Weights without levels meet the same rounded activations, as floats.
  const Array& floats(Form form) {
    return kept(floats_, form, [&] {
      return form == Form::kAsGiven ? as_matrix(plain_values(x_))
                                    : rounded_values(x_, form == Form::kRoundedByRows);
    });
  }

  const Array& planes(Form form) {
    return kept(planes_, form, [&] { return as_planes(floats(form)); });
  }

  Array x_;
  Index rows_;
  Activations activations_;
  std::map<Form, CodeRows> codes_;
  std::map<Form, Array> floats_;
  std::map<Form, Array> planes_;
};

// y = x * w, for matrices.
void multiply_untransposed(const Array& x, const Weight& w, const Array& y) {
  for_each_slab(w.columns, w.rows, [&](Index first, Index end) {
    multiply(x, transposed(w.values(x.dtype, first, end)), Result(sliced(y, 1, first, end), {}));
  });
}

std::optional<Array> if_present(const Array* x) {
  return x != nullptr ? std::optional(*x) : std::nullopt;
}

}  // namespace

void run(const primitive::Matmul& /*params*/, Arrays in, Arrays out) {
  multiply(*in[0], transposed(*in[1]), Result(*out[0], if_present(in[2])));
}

void run(const primitive::Linear& params, Arrays in, Arrays out) {
  LeftOperand x(*in[0], params.activations);
  for (std::size_t i = 0; i < out.size(); ++i)
    x.multiply_by(Weight::of(*in[2 * i + 1]), if_present(in[2 * i + 2]), as_matrix(*out[i]));
}

void run(const primitive::LinearTransposed& /*params*/, Arrays in, Arrays out) {
  multiply_untransposed(as_matrix(*in[0]), Weight::of(*in[1]), as_matrix(*out[0]));
}

void run(const primitive::SegmentedLinear& params, Arrays in, Arrays out) {
  const Array& stack = *in[1];
  Index reached = 0;
  for (const auto& [expert, first, rows] :
       fetch_segments(in[3], *in[4], stack.shape[0], in[0]->shape[0])) {
    reached = first + rows;
    const Array x = sliced(as_matrix(*in[0]), 0, first, reached);
    const Array y = sliced(*out[0], 0, first, reached);
    const Weight w = Weight::of(stack, expert);
    std::optional<Array> bias = if_present(in[2]);
    if (bias) {
      bias = {
          bias->buffer, sliced(*bias, 0, expert, expert + 1).offset, {w.rows}, {1}, bias->dtype};
    }
    if (params.transposed) {
      multiply_untransposed(x, w, y);
    } else if (x.dtype == DType::kFloat64) {
      multiply(x, w.stored, Result(y, bias));
    } else {
      LeftOperand(x, params.activations).multiply_by(w, bias, y);
    }
  }
  fill_with_zeros(sliced(*out[0], 0, reached, out[0]->shape[0]));
}

void run(const primitive::SegmentedOuter& /*params*/, Arrays in, Arrays out) {
  fill_with_zeros(*out[0]);
  for (const auto& [expert, first, rows] :
       fetch_segments(in[2], *in[3], out[0]->shape[0], in[0]->shape[0])) {
    const Array y = Weight::of(*out[0], expert).stored;
    multiply(transposed(sliced(*in[0], 0, first, first + rows)),
             transposed(sliced(*in[1], 0, first, first + rows)), Result(y, /*added=*/y));
  }
}

}  // namespace nybble::cuda
