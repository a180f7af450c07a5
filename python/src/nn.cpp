// Recipes, and what the layers of nn.py are made of.

#include "binder.h"
#include "quantize_keywords.h"
#include "tensor_dict.h"

namespace nybble::python {
namespace {

using nn::Recipe;

void construct(Recipe* self, const Py<std::string>& name, const Py<Maybe<bool>>& hybrid,
               const Py<Index>& history, const Py<Index>& margin,
               const Py<AmaxAlgorithm>& algorithm, const Py<bool>& reduce_amax,
               const Py<bool>& hadamard, const Py<bool>& stochastic) {
  Call call("Recipe");
  new (self) Recipe(call(name), {call(hybrid), call(history), call(margin), call(algorithm),
                                 call(reduce_amax), call(hadamard), call(stochastic)});
}

void load_into(const Py<Targets>& targets, const Py<TensorMap>& values) {
  Call call("load_state");
  const TensorMap changed = as_map(call(targets));
  const TensorMap given = call(values);
  for (const auto& [name, target] : changed) Call::wait_for_readers(target);
  nn::load_state(changed, given);
}

std::string plot(const Py<std::string>& title, const Py<std::vector<std::string>>& names,
                 const Py<std::vector<std::vector<double>>>& losses,
                 const Py<std::vector<std::vector<double>>>& steps) {
  Call call("plot_losses");
  const auto all_losses = call(losses);
  const auto all_steps = call(steps);
  std::vector<LossCurve> curves;
  for (const std::string& name : call(names)) {
    curves.push_back({name, all_losses.at(curves.size()), all_steps.at(curves.size())});
  }
  return plot_losses(call(title), curves);
}

}  // namespace

void bind_nn(Binder& bind) {
  const nn::RecipeOptions defaults;
  nb::class_<Recipe> recipe(bind.module, "_Recipe",
                            "How a linear layer rounds the operands of its three products.",
                            nb::is_final());
  recipe
      .def(
          "__init__", construct,
          "`name` is 'delayed', 'current', 'blockwise', 'mxfp8', 'nvfp4' or 'bfloat16'.\n\nWith "
          "`hybrid`, FP8 gradients are E5M2. The next four are for 'delayed', and the last two for "
          "'nvfp4'.",
          "name"_a, nb::kw_only(), "hybrid"_a = nb::none(), "history"_a = defaults.history,
          "margin"_a = defaults.margin, "algorithm"_a = "max", "reduce_amax"_a = true,
          "hadamard"_a = true, "stochastic"_a = true)
      .def_prop_ro("name", &Recipe::name, "Of the recipe, or of the weights' format.");
  with_quantize_keywords([&](const auto&... keywords) {
    using Aware = SpreadQuantizeOptions<Recipe::quantization_aware, Format>;
    recipe.def_static("quantization_aware", adapt("quantization_aware", Aware::call),
                      "Rounds only the weights, as `quantize` would.", "format"_a, keywords...);
  });
  bind.scope<nn::Autocast, Maybe<Recipe>>("_enter_autocast", "_leave_autocast", "recipe"_a.none());

  bind.module.def(
      "_autocast_linear",
      adapt(
          "linear",
          +[](const Tensor& x, const Tensor& w, const Maybe<Tensor>& bias,
              const TensorOnly& scaling) { return nn::autocast_linear(x, w, bias, scaling); }),
      "`linear` under the recipe in force, for a layer of your own.\n\n`scaling` is the "
      "layer's state for 'delayed'. Give it as an empty tensor, and keep it.",
      "x"_a, "w"_a, "bias"_a.none(), "scaling"_a);
  bind.module.def(
      "_autocast_experts", adapt("experts", nn::autocast_experts),
      "A mixture of SwiGLU experts, under the recipe in force.\n\nEach row of `x` goes to "
      "the `chosen` experts with its highest `scores`.",
      "x"_a, "scores"_a, "chosen"_a, "gate"_a, "up"_a, "down"_a, "scaling"_a);
  bind.module.def("_load_state", load_into,
                  "Gives each of `targets` a copy of the value of its name, or changes nothing.",
                  "targets"_a, "values"_a);
  bind.module.def("_plot_losses", plot);
}

}  // namespace nybble::python
