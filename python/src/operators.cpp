// Python's operators on tensors, and the other ways of writing in place.

#include "binder.h"

namespace nybble::python {
namespace {

using Self = Py<TensorOnly>;
using Binary = Tensor (*)(const Operand&, const Operand&);
using InPlace = Tensor (*)(const Tensor&, const Operand&);

Tensor as_tensor(const Operand& operand) {
  return operand.tensor() != nullptr ? *operand.tensor() : full({}, *operand.scalar());
}

Tensor matmul_operands(const Operand& a, const Operand& b) {
  return matmul(as_tensor(a), as_tensor(b));
}

struct Operator {
  const char* name;  ///< Of the function, for messages.
  Binary function;
  const char* forward;
  const char* reflected = nullptr;
  const char* in_place = nullptr;
  InPlace direct = nullptr;      ///< Does without a temporary.
  const char* method = nullptr;  ///< PyTorch's name for `in_place`.
};

const Operator kOperators[] = {
    {"add", add, "__add__", "__radd__", "__iadd__", operator+=, "add_"},
    {"subtract", subtract, "__sub__", "__rsub__", "__isub__", operator-=, "sub_"},
    {"multiply", multiply, "__mul__", "__rmul__", "__imul__", operator*=, "mul_"},
    {"divide", divide, "__truediv__", "__rtruediv__", "__itruediv__", operator/=, "div_"},
    {"floor_divide", floor_divide, "__floordiv__", "__rfloordiv__", "__ifloordiv__"},
    {"remainder", remainder, "__mod__", "__rmod__", "__imod__"},
    {"power", power, "__pow__", "__rpow__", "__ipow__"},
    {"matmul", matmul_operands, "__matmul__", "__rmatmul__"},
    {"bitwise_and", bitwise_and, "__and__", "__rand__", "__iand__"},
    {"bitwise_or", bitwise_or, "__or__", "__ror__", "__ior__"},
    {"bitwise_xor", bitwise_xor, "__xor__", "__rxor__", "__ixor__"},
    {"left_shift", left_shift, "__lshift__", "__rlshift__", "__ilshift__"},
    {"right_shift", right_shift, "__rshift__", "__rrshift__", "__irshift__"},
    {"equal", equal, "__eq__"},
    {"not_equal", not_equal, "__ne__"},
    {"less", less, "__lt__"},
    {"less_equal", less_equal, "__le__"},
    {"greater", greater, "__gt__"},
    {"greater_equal", greater_equal, "__ge__"},
};

// Anything else gives NotImplemented, so that its own reflected operator gets a turn.
void check_operand(nb::handle object) {
  PyObject* other = object.ptr();
  const bool is_operand = tensor_in(object) != nullptr || PyFloat_Check(other) ||
                          PyLong_Check(other) || PyComplex_Check(other) || is_list(object) ||
                          nb::hasattr(object, "__array__") || nb::hasattr(object, "__dlpack__");
  if (!is_operand) throw nb::next_overload();
}

Tensor apply(const Operator& op, nb::handle left, nb::handle right) {
  const std::array objects = {left, right};
  Call call(op.name, objects);
  const auto a = call.parse<Operand>(left);
  const auto b = call.parse<Operand>(right);
  return call.run([&] { return op.function(a, b); });
}

Self apply_in_place(const Operator& op, const Self& self, const Py<Operand>& other) {
  Call call(op.name, alone(self.object));
  const TensorOnly target = call(self);
  const Operand operand = call(other);
  call.run_in_place(target, [&] {
    if (op.direct != nullptr) {
      op.direct(target, operand);
    } else {
      update(target, [&](const Tensor& x) { return op.function(x, operand); });
    }
  });
  return self;
}

Self assign_all(const Self& self, const Py<Operand>& value) {
  Call call("assign", alone(self.object));
  const TensorOnly target = call(self);
  const Operand operand = call(value);
  call.run_in_place(target, [&] { assign(target, operand); });
  return self;
}

void update_all(const Self& self, const nb::callable& function) {
  Call call("update");
  const TensorOnly target = call(self);
  update(target, [&](const Tensor& x) {
    auto result = call.parse<Tensor>(function(x));
    Call::wait_for_readers(target);
    return result;
  });
}

}  // namespace

void bind_operators(Binder& bind) {
  for (const Operator& op : kOperators) {
    bind.tensor.def(
        op.forward,
        [&op](nb::handle self, const Py<Operand>& other) {
          check_operand(other.object);
          return apply(op, self, other.object);
        },
        nb::is_operator());
    if (op.reflected == nullptr) continue;
    bind.tensor.def(
        op.reflected,
        [&op](nb::handle self, const Py<Operand>& other) {
          check_operand(other.object);
          return apply(op, other.object, self);
        },
        nb::is_operator());
    if (op.in_place == nullptr) continue;
    bind.tensor.def(
        op.in_place,
        [&op](const Self& self, const Py<Operand>& other) {
          check_operand(other.object);
          return apply_in_place(op, self, other);
        },
        nb::is_operator());
    if (op.method == nullptr) continue;
    bind.tensor.def(
        op.method,
        [&op](const Self& self, const Py<Operand>& other) {
          return apply_in_place(op, self, other);
        },
        "The in-place operator as a method. Returns the tensor.", "other"_a);
  }
  for (const char* name : {"copy_", "fill_"}) {
    bind.tensor.def(name, assign_all,
                    "Writes `value`, broadcast and cast, into the tensor, and returns that.",
                    "value"_a);
  }
  bind.tensor.def(
      "zero_", [](const Self& self) { return assign_all(self, {nb::int_(0)}); },
      "Writes zeros into the tensor, and returns it.");
  bind.method("__neg__", negative, "");
  bind.method("__pos__", [](const Tensor& x) { return x.copy(); }, "");
  bind.method("__abs__", [](const Tensor& x) { return abs(x); }, "");
  bind.method("__invert__", bitwise_not, "");
  bind.method(
      "__contains__",
      [](const Tensor& x, const Operand& value) { return any(equal(x, value)).item<bool>(); }, "");

  bind.module
      .def("assign", assign_all,
           "Writes `value`, broadcast and cast, into `target`, and returns that.", "target"_a,
           "value"_a)
      .def(
          "update", update_all, "Replaces the values of `target` by `function` of them.",
          "target"_a, "function"_a,
          nb::sig("def update(target: nybble._core.Tensor, function: "
                  "collections.abc.Callable[[nybble._core.Tensor], nybble._core.Tensor]) -> None"));
}

}  // namespace nybble::python
