// Differentiation. _autodiff.py puts the scopes, and the forms for single tensors, on top.

#include "binder.h"

namespace nybble::python {
namespace {

using Tensors = std::vector<Tensor>;
using Self = Py<TensorOnly>;
// An array among the inputs would be copied, and nothing depends on a fresh copy.
using Inputs = Py<std::vector<TensorOnly>>;

template <class Result, class... Parameters>
std::function<Result(const Parameters&...)> callback(const char* name, nb::handle function) {
  return [name, held = share(function)](const Parameters&... arguments) {
    const HoldGil gil;
    return Call(name).parse<Result>(nb::handle(held.get())(arguments...));
  };
}

void backward(const Self& self, const Py<Maybe<Tensor>>& gradient, const Py<bool>& retain_graph) {
  Call call("backward", alone(self.object));
  const TensorOnly y = call(self);
  const Maybe<Tensor> cotangent = call(gradient);
  const bool retain = call(retain_graph);
  call.run_long([&] { y.backward(cotangent, retain); });
}

Self set_requires_grad(const Self& self, const Py<bool>& value) {
  Call call("requires_grad");
  const TensorOnly x = call(self);
  const bool tracked = call(value);
  Call::wait_for_readers(x);
  x.set_requires_grad(tracked);
  return self;
}

void bind_tracking(Binder& bind) {
  bind.tensor
      .def_prop_rw(
          "requires_grad",
          [](const Self& self) { return Call("requires_grad")(self).requires_grad(); },
          [](const Self& self, const Py<bool>& value) { set_requires_grad(self, value); },
          "Whether operations on the tensor are recorded. Setting it makes a variable.")
      .def("requires_grad_", set_requires_grad, "Sets `requires_grad`, and returns the tensor.",
           "requires_grad"_a = true)
      .def_prop_rw(
          "grad", [](const Self& self) { return Call("grad")(self).grad(); },
          adapt(
              "grad",
              +[](const Tensor& x, const Maybe<Tensor>& gradient) { x.set_grad(gradient); }),
          nb::for_setter("gradient"_a.none()),
          "What `backward` has accumulated in a variable, or None.")
      .def("backward", backward,
           "Adds to the `grad` of every variable that the tensor depends on.\n\nWithout `gradient` "
           "the tensor must have one real element. The saved values are freed, unless "
           "`retain_graph`.",
           "gradient"_a = nb::none(), "retain_graph"_a = false);
  bind.both(
      "detach", [](const Tensor& x) { return x.detach(); },
      "An untracked view of the same values.");
  bind.function("variable", variable, "A tracked tensor, without history, on the storage of `x`.",
                "x"_a);
  bind.function("is_saved", is_saved,
                "Whether a recorded operation keeps the storage of `x` for its derivative.", "x"_a);

  nb::class_<Context>(
      bind.module, "Context",
      "Keeps one computation's tensors apart: an operation on tensors of two contexts raises.",
      nb::is_final())
      .def(nb::init<>())
      .def(
          "variable",
          [](const Context& self, const Py<Tensor>& x) {
            return self.variable(Call("variable")(x));
          },
          "A tracked tensor of this context, on the storage of `x`.", "x"_a)
      .def(
          "constant",
          [](const Context& self, const Py<Tensor>& x) {
            return self.constant(Call("constant")(x));
          },
          "An untracked tensor of this context, on the storage of `x`.", "x"_a)
      .def(
          "owns", [](const Context& self, const Self& x) { return self.owns(Call("owns")(x)); },
          "Whether `x` belongs to this context.", "x"_a);

  bind.scope<NoGrad>("_enter_no_grad", "_leave_no_grad");
  bind.scope<Trace>("_enter_trace", "_leave_trace");
}

void bind_transforms(Binder& bind) {
  bind.module
      .def(
          "try_grad",
          [](const Self& output, const Self& input) {
            Call call("try_grad");
            const TensorOnly y = call(output);
            const TensorOnly x = call(input);
            return call.run_long([&] { return try_grad(y, x); });
          },
          "As `grad`, but None if `y` does not depend on `x`.", "y"_a, "x"_a)
      .def("_grad",
           [](const Self& output, const Inputs& inputs) {
             Call call("grad");
             const TensorOnly y = call(output);
             const Tensors xs = as_tensors(call(inputs));
             return call.run_long([&] { return grad(y, xs); });
           })
      .def("_vjp",
           [](const Self& output, const Inputs& inputs, const Py<Tensor>& seed) {
             Call call("vjp", alone(output.object));
             const TensorOnly y = call(output);
             const Tensors xs = as_tensors(call(inputs));
             const Tensor cotangent = call(seed);
             return call.run_long([&] { return vjp(y, xs, cotangent); });
           })
      .def("_jvp", [](const Self& output, const Inputs& inputs, const Py<Tensors>& seeds) {
        Call call("jvp", alone(output.object));
        const TensorOnly y = call(output);
        const Tensors xs = as_tensors(call(inputs));
        const Tensors tangents = call(seeds);
        return call.run_long([&] { return jvp(y, xs, tangents); });
      });
}

// These keep the GIL, since they go straight back to Python.
void bind_closures(Binder& bind) {
  bind.module
      .def("_custom_op",
           [](const Py<std::string>& name, nb::handle forward, nb::handle rule,
              const Py<Tensors>& inputs) {
             Call call("CustomOp");
             const CustomOp op{
                 call(name), callback<Tensors, Tensors>("forward", forward),
                 callback<std::vector<Maybe<Tensor>>, Tensors, Tensors, Tensors>("vjp", rule)};
             return op(call(inputs));
           })
      .def("_checkpoint", [](nb::handle function, const Py<Tensors>& inputs) {
        return checkpoint(callback<Tensors, Tensors>("checkpoint", function),
                          Call("checkpoint")(inputs));
      });
}

}  // namespace

void bind_autodiff(Binder& bind) {
  bind_tracking(bind);
  bind_transforms(bind);
  bind_closures(bind);
}

}  // namespace nybble::python
