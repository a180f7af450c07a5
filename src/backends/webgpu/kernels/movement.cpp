#include "backends/webgpu/kernels/movement.h"

#include <array>
#include <cmath>

#include "backends/webgpu/arrays.h"
#include "backends/webgpu/dispatch.h"

namespace nybble::webgpu {
namespace {

std::string_view target_kind_of(DType dtype) {
  if (dtype == DType::kBool) return "bool";
  return is_floating(dtype) && itemsize(dtype) == 2 ? "half" : kind_of(dtype);
}

void convert(const Array& x, const Array& y) {
  Dispatch dispatch("movement/convert.wgsl",
                    {{"SOURCE", kind_of(x.dtype)}, {"TARGET", target_kind_of(y.dtype)}});
  dispatch.input("x", &x).layout("x_at", y.shape, broadcast_strides(x.shape, x.strides, y.shape));
  run_elementwise(dispatch, y);
}

// The CPU's kernel words the error.
void require_fit(const Array& x, DType dtype) {
  const Index bits = 8 * itemsize(dtype) - (dtype == DType::kUInt8 ? 0 : 1);
  const double end = std::ldexp(1, static_cast<int>(bits));
  const Fault fault(x);
  Dispatch("movement/find_unfit.wgsl")
      .float_param("lowest", dtype == DType::kUInt8 ? 0 : -end)
      .float_param("end", end)
      .input("x", &x)
      .layout("x_at", x.shape, x.strides)
      .atomic_output("fault", fault.flag())
      .run_each(x.size());
  if (!fault.was_reported()) return;
  const Array refused = scratch(x, x.shape, dtype);
  run_on_host(primitive::Copy{}, std::array{&x}, std::array{&refused});
}

}  // namespace

std::string_view kind_of(DType dtype) {
  if (is_floating(dtype)) return "float";
  return dtype == DType::kInt64 ? "long" : "int";
}

void run_elementwise(Dispatch& dispatch, const Array& y) {
  // An invocation fills a whole word where it can, since part of one takes two atomic operations.
  const Index item = itemsize(y.dtype);
  const bool fills_words = item < 4 && y.offset % 4 == 0 && is_row_major(y.shape, y.strides);
  dispatch.output("y", &y);
  if (fills_words) {
    dispatch.include("movement/map_words.wgsl").param("count", y.size());
    dispatch.run_each(ceil_div(y.size() * item, 4));
  } else {
    dispatch.include("movement/map.wgsl").layout("y_at", y.shape, y.strides).run_each(y.size());
  }
}

void copy(const Array& x, const Array& y) {
  if (is_floating(x.dtype) && is_integer(y.dtype)) require_fit(x, y.dtype);
  x.dtype == y.dtype ? convert(as_bits(x), as_bits(y)) : convert(x, y);
}

void fill_with_zeros(const Array& array) {
  const Array words{array.buffer, array.offset, {array.bytes() / 4}, {1}, DType::kInt32};
  Dispatch("movement/zeros.wgsl").output("y", &words).run_each(words.size());
}

void run(const primitive::Copy& /*params*/, Arrays in, Arrays out) { copy(*in[0], *out[0]); }

void run(const primitive::Transfer& /*params*/, Arrays in, Arrays out) {
  in[0]->buffer->backend == &cpu_backend() ? upload(*in[0], *out[0]) : download(*in[0], *out[0]);
}

void run(const primitive::Concatenate& params, Arrays in, Arrays out) {
  Index first = 0;
  for (const Array* x : in) {
    copy(*x, sliced(*out[0], params.axis, first, first + x->shape[params.axis]));
    first += x->shape[params.axis];
  }
}

// A seed gives the same values on every device, and those of a normal need float64.
void run(const primitive::Random& params, Arrays in, Arrays out) { run_on_host(params, in, out); }

}  // namespace nybble::webgpu
