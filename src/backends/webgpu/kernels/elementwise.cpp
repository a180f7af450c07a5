#include "backends/webgpu/kernels/elementwise.h"

#include <algorithm>
#include <string>

#include "backends/webgpu/arrays.h"
#include "backends/webgpu/kernels/arithmetic.h"
#include "backends/webgpu/kernels/movement.h"

namespace nybble::webgpu {
namespace {

using primitive::BinaryOp;

// Gives the input `name`, and `name_at(i)`: its position for element i of `y`.
void broadcast_input(Dispatch& dispatch, const std::string& name, const Array& x, const Array& y) {
  dispatch.input(name, &x).layout(name + "_at", y.shape,
                                  broadcast_strides(x.shape, x.strides, y.shape));
}

// Whether any integer of `b` is kEqual to 0, or kLess than it.
bool any_against_zero(BinaryOp comparison, const Array& b) {
  if (is_known_to_host(b)) {
    const Array known = to_host(b);
    return std::any_of(known.data<Index>(), known.data<Index>() + known.size(), [&](Index value) {
      return comparison == BinaryOp::kEqual ? value == 0 : value < 0;
    });
  }
  const Fault fault(b);
  with_operation("elementwise/find_refused.wgsl", comparison, b.dtype)
      .input("b", &b)
      .layout("b_at", b.shape, b.strides)
      .atomic_output("fault", fault.flag())
      .run_each(b.size());
  return fault.was_reported();
}

bool is_refused(BinaryOp op, const Array& b) {
  if (is_floating(b.dtype)) return false;
  if (op == BinaryOp::kPower) return any_against_zero(BinaryOp::kLess, b);
  const bool divides =
      op == BinaryOp::kFloorDivide || op == BinaryOp::kRemainder || op == BinaryOp::kRem;
  return divides && any_against_zero(BinaryOp::kEqual, b);
}

}  // namespace

void run(const primitive::Unary& params, Arrays in, Arrays out) {
  Dispatch dispatch = with_operation("elementwise/unary.wgsl", params.op, in[0]->dtype);
  broadcast_input(dispatch, "x", *in[0], *out[0]);
  run_elementwise(dispatch, *out[0]);
}

void run(const primitive::Binary& params, Arrays in, Arrays out) {
  // The CPU's kernel throws, and so words the error.
  if (is_refused(params.op, *in[1])) run_on_host(params, in, out);
  Dispatch dispatch = with_operation("elementwise/binary.wgsl", params.op, in[0]->dtype);
  broadcast_input(dispatch, "a", *in[0], *out[0]);
  broadcast_input(dispatch, "b", *in[1], *out[0]);
  run_elementwise(dispatch, *out[0]);
}

void run(const primitive::Select& /*params*/, Arrays in, Arrays out) {
  const Array a = as_bits(*in[1]);
  const Array b = as_bits(*in[2]);
  const Array y = as_bits(*out[0]);
  Dispatch dispatch("elementwise/select.wgsl");
  broadcast_input(dispatch, "condition", *in[0], y);
  broadcast_input(dispatch, "a", a, y);
  broadcast_input(dispatch, "b", b, y);
  run_elementwise(dispatch, y);
}

}  // namespace nybble::webgpu
