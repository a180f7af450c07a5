// The optimizers and schedules of optim.py.

#include "binder.h"
#include "exclusive.h"
#include "tensor_dict.h"

namespace nybble::python {
namespace {

using Held = Exclusive<std::unique_ptr<optim::Optimizer>>;

Held make_sgd(const Targets& parameters, double momentum, double weight_decay, bool nesterov) {
  return Held(std::make_unique<optim::Sgd>(as_map(parameters), 0.0,
                                           optim::SgdOptions{momentum, weight_decay, nesterov}));
}

Held make_adamw(const Targets& parameters, double beta1, double beta2, double eps,
                double weight_decay) {
  return Held(std::make_unique<optim::AdamW>(as_map(parameters), 0.0,
                                             optim::AdamWOptions{beta1, beta2, eps, weight_decay}));
}

void step(Held& self, const Py<double>& given) {
  Call call("step");
  const auto optimizer = self.claim(call);
  (*optimizer)->lr = [rate = call(given)](Index /*step*/) { return rate; };
  call.run_long([&] { (*optimizer)->step(); });
}

void load_state(Held& self, const Py<TensorMap>& values) {
  Call call("load_state");
  (*self.claim(call))->load_state(call(values));
}

double rate_at(const std::string& shape, double peak, Index steps, Index warmup, double floor,
               Index step) {
  if (shape == "linear") return optim::linear_schedule(peak, steps, warmup, floor)(step);
  if (shape == "cosine") return optim::cosine_schedule(peak, steps, warmup, floor)(step);
  return optim::constant_schedule(peak, warmup)(step);
}

}  // namespace

void bind_optim(Binder& bind) {
  nb::class_<Held>(bind.module, "_Optimizer", nb::is_final())
      .def_static("sgd", adapt("SGD", make_sgd))
      .def_static("adamw", adapt("AdamW", make_adamw))
      .def("step", step)
      .def("zero_grad", [](Held& self) { (*self.claim(Call("zero_grad")))->zero_grad(); })
      .def("steps", [](Held& self) { return (*self.claim(Call("steps")))->steps(); })
      .def("state", [](Held& self) { return as_dict((*self.claim(Call("state")))->state()); })
      .def("load_state", load_state);
  bind.module.def("_scheduled_rate", adapt("schedule", rate_at));
  bind.module.def("_clip_gradients",
                  adapt(
                      "clip_gradients", +[](const Targets& parameters, double max_norm) {
                        return optim::clip_gradients(as_map(parameters), max_norm);
                      }));
}

}  // namespace nybble::python
