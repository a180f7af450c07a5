// Per-tensor FP8 that is scaled by a history.

#include "binder.h"
#include "exclusive.h"

namespace nybble::python {
namespace {

using Scaling = Exclusive<DelayedScaling>;

void construct(Scaling* self, const Py<Format>& format, const Py<Index>& history,
               const Py<Index>& margin, const Py<AmaxAlgorithm>& algorithm,
               const Py<double>& multiplier, const Py<Device>& device) {
  Call call("DelayedScaling");
  const DelayedScalingOptions options{call(history), call(margin), call(algorithm),
                                      static_cast<float>(call(multiplier)), call(device)};
  new (self) Scaling(DelayedScaling(call(format), options));
}

Tensor quantize_step(Scaling& self, const Py<Tensor>& values, const Py<bool>& columnwise) {
  Call call("quantize");
  const auto scaling = self.claim(call);
  call.set_device(scaling->multiplier().device());
  const Tensor x = call(values);
  const bool has_copy = call(columnwise);
  return call.run([&] { return scaling->quantize(x, has_copy); });
}

void requantize_step(Scaling& self, const Py<TensorOnly>& destination, const Py<Tensor>& values,
                     const Py<Maybe<Tensor>>& flag) {
  Call call("requantize");
  const TensorOnly target = call(destination);
  const Tensor x = call(values);
  const Maybe<Tensor> skip = call(flag);
  const auto scaling = self.claim(call);
  call.run([&] { scaling->requantize(target, x, skip); });
}

void end_step(Scaling& self) {
  const Call call("update");
  const auto scaling = self.claim(call);
  call.run([&] { scaling->update(); });
}

}  // namespace

void bind_delayed_scaling(Binder& bind) {
  const DelayedScalingOptions defaults;
  nb::class_<Scaling> type(bind.module, "DelayedScaling",
                           "TransformerEngine's delayed scaling: per-tensor FP8 whose multiplier "
                           "comes from the largest magnitudes of earlier steps.\n\n"
                           "Use one for each tensor of a training step, on one thread at a time.",
                           nb::is_final());
  type.def("__init__", construct,
           "`history` counts steps, `margin` leaves 2^margin of headroom, `algorithm` is 'max' or "
           "'most_recent', and `multiplier` holds until the first update.",
           "format"_a = "fp8_e4m3", nb::kw_only(), "history"_a = defaults.history,
           "margin"_a = defaults.margin, "algorithm"_a = "max",
           "multiplier"_a = defaults.multiplier, "device"_a = "cpu")
      .def("quantize", quantize_step,
           "Quantizes with the multiplier held, so values may saturate, and notes the amax of `x`.",
           "x"_a, nb::kw_only(), "columnwise"_a = false)
      .def("requantize", requantize_step,
           "As `quantize`, into the storage of `target`. If `skip` is 1, nothing changes.",
           "target"_a, "x"_a, nb::kw_only(), "skip"_a = nb::none())
      .def("update", end_step,
           "Ends a step: takes a new multiplier from the history, and moves the history on.")
      .def(
          "__reduce__",
          [](nb::handle self) { return from_package("_pickling", "reduce_scaling")(self); },
          nb::sig("def __reduce__(self) -> tuple[typing.Any, ...]"));

  const auto property = [&type](const char* name, auto get, const char* doc) {
    type.def_prop_ro(
        name, [name, get](Scaling& self) { return get(*self.claim(Call(name))); }, doc);
  };
  using Self = const DelayedScaling&;
  property("format", [](Self s) { return s.format().name(); }, "The name of the format.");
  property("margin", [](Self s) { return s.options().margin; }, "The headroom, as a power of two.");
  property(
      "algorithm",
      [](Self s) { return s.options().algorithm == AmaxAlgorithm::kMax ? "max" : "most_recent"; },
      "Which amax of the history gives the multiplier.");
  property(
      "multiplier", [](Self s) { return s.multiplier(); },
      "The multiplier held. It changes in place.");
  property(
      "history", [](Self s) { return s.history(); },
      "This step's amax, then those of earlier steps from the oldest. It changes in place.");
  property(
      "amax", [](Self s) { return s.amax(); }, "This step's amax so far: a view of the history.");
}

}  // namespace nybble::python
