// Graphs. _graphs.py puts nested arguments and results on top.

#include <sstream>

#include "binder.h"

namespace nybble::python {

NYBBLE_TYPE_NAME(GraphInfo, "nybble._records.GraphInfo");

namespace {

using Tensors = std::vector<Tensor>;

// `use` of a name or of a symbol.
template <class Use>
auto with_key(Call& call, nb::handle key, const Use& use) {
  if (const Tensor* symbol = tensor_in(key)) return call.run_long([&] { return use(*symbol); });
  if (!nb::isinstance<nb::str>(key)) call.reject(key, "a symbol or its name");
  const auto name = call.parse<std::string>(key);
  return call.run_long([&] { return use(std::string_view(name)); });
}

// It keeps the GIL, since it goes straight back to Python.
Graph compile_function(nb::handle function, const Py<Tensors>& examples,
                       const Py<std::vector<TensorOnly>>& state, const std::vector<Rng*>& rngs) {
  Call call("compile");
  const auto traced = [function](const Tensors& symbols) {
    return Call("compile").parse<Tensors>(function(symbols));
  };
  return compile(traced, call(examples), {as_tensors(call(state)), rngs});
}

Py<GraphInfo> graph_info(const Graph& graph) {
  const GraphInfo& info = graph.info();
  return {from_package("_records", "GraphInfo")(info.inputs, info.outputs, info.kernels,
                                                info.arena_bytes, info.peak_live_bytes,
                                                info.constant_bytes)};
}

void bind_graph(Binder& bind) {
  nb::class_<Graph>(bind.module, "_Graph", nb::is_final())
      .def("call",
           [](const Graph& self, const Py<Tensors>& inputs) {
             Call call("graph");
             const Tensors values = call(inputs);
             return call.run_long([&] { return self(values); });
           })
      .def("run", [](const Graph& self) { Call("run").run_long([&] { self.run(); }); })
      .def(
          "buffer",
          [](const Graph& self, nb::handle key) {
            Call call("buffer");
            return with_key(call, key, [&](const auto& chosen) { return self.buffer(chosen); });
          },
          "key"_a.none())
      .def(
          "bind",
          [](const Graph& self, nb::handle key, const Py<Tensor>& value) {
            Call call("bind");
            const Tensor bound = call(value);
            with_key(call, key, [&](const auto& chosen) { self.bind(chosen, bound); });
          },
          "key"_a.none(), "value"_a.none())
      .def("info", graph_info)
      .def("text", [](const Graph& self) { return (std::ostringstream() << self).str(); });
  bind.module.def("_compile", compile_function);
}

void bind_builder(Binder& bind) {
  using Name = Py<std::string>;
  nb::class_<GraphBuilder>(bind.module, "_GraphBuilder", nb::is_final())
      .def(nb::init<>())
      .def("symbol",
           [](GraphBuilder& self, const Name& name, const Py<Shape>& shape, const Py<DType>& dtype,
              const Py<Device>& device) {
             Call call("symbol");
             return self.symbol(call(name), call(shape), call(dtype), call(device));
           })
      .def("symbol_like",
           [](GraphBuilder& self, const Name& name, const Py<Tensor>& example) {
             Call call("symbol_like");
             return self.symbol_like(call(name), call(example));
           })
      .def("define",
           [](GraphBuilder& self, const Py<TensorOnly>& symbol, const Py<Tensor>& value) {
             Call call("define", alone(symbol.object));
             self.define(call(symbol), call(value));
           })
      .def("define_new",
           [](GraphBuilder& self, const Name& name, const Py<Tensor>& value) {
             Call call("define");
             return self.define(call(name), call(value));
           })
      .def("compile", [](const GraphBuilder& self, const Py<std::vector<TensorOnly>>& outputs) {
        Call call("compile");
        return self.compile(as_tensors(call(outputs)));
      });
}

}  // namespace

void bind_graphs(Binder& bind) {
  bind_graph(bind);
  bind_builder(bind);
}

}  // namespace nybble::python
