#include <algorithm>
#include <utility>

#include "core/ascii.h"
#include "core/message.h"
#include "nn/recipe_impl.h"
#include "tensor/recording.h"

namespace nybble::nn {
namespace {

using Rounding = Recipe::Impl::Rounding;

constexpr std::string_view kNames[] = {"delayed", "current", "blockwise",
                                       "mxfp8",   "nvfp4",   "bfloat16"};

// Of the input, the weight and the gradient.
std::array<Rounding, 3> roundings_of(std::string_view name, const RecipeOptions& options) {
  const bool is_per_tensor = name == "delayed" || name == "current";
  const bool hybrid = options.hybrid.value_or(is_per_tensor);
  if (is_per_tensor) return {{{"fp8_e4m3"}, {"fp8_e4m3"}, {hybrid ? "fp8_e5m2" : "fp8_e4m3"}}};
  if (name == "mxfp8") return {{{"mxfp8"}, {"mxfp8"}, {hybrid ? "mxfp8_e5m2" : "mxfp8"}}};
  if (name == "blockwise") {
    const Element element = hybrid ? Element::kE5M2 : Element::kE4M3;
    return {{{"fp8_block"}, {"fp8_block2d"}, {"fp8_block", {.element = element}}}};
  }
  if (hybrid) throw ValueError(message("Recipe: hybrid is for FP8, not for ", name));
  if (name == "bfloat16") return {};
  return {{{"nvfp4", {}, options.hadamard},
           {"nvfp4_2d"},
           {"nvfp4", {.stochastic = options.stochastic}, options.hadamard}}};
}

}  // namespace

Recipe::Recipe(std::string_view name, const RecipeOptions& options) {
  Impl impl{.name = to_lower(name)};
  if (std::ranges::count(kNames, impl.name) == 0) {
    throw ValueError(message("unknown recipe '", name, "'; expected one of ",
                             join_names(kNames, std::identity{})));
  }
  impl.roundings = roundings_of(impl.name, options);
  if (impl.name == "delayed") {
    impl.delayed = {options.history, options.margin, options.algorithm};
    impl.reduce_amax = options.reduce_amax;
    const DelayedScaling checks_options("fp8_e4m3", *impl.delayed);
  }
  impl_ = std::make_shared<Impl>(std::move(impl));
}

Recipe Recipe::quantization_aware(Format format, const QuantizeOptions& options) {
  return Recipe(std::make_shared<Impl>(Impl{.name = std::string(format.name()),
                                            .roundings = {{{}, {format, options}, {}}},
                                            .rounds_only_weights = true}));
}

std::string_view Recipe::name() const {
  if (!impl_) throw ValueError("the recipe was moved from");
  return impl_->name;
}

Autocast::Autocast(const std::optional<Recipe>& recipe)
    : previous_(std::exchange(thread_recipe(), recipe ? recipe->impl_ : nullptr)) {}

Autocast::~Autocast() { thread_recipe() = std::move(previous_); }

std::shared_ptr<const Recipe::Impl> recipe_in_force() {
  return std::static_pointer_cast<const Recipe::Impl>(thread_recipe());
}

}  // namespace nybble::nn
