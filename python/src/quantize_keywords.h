#pragma once

#include "binder.h"

// The fields of QuantizeOptions as keywords, for each function that takes them.
namespace nybble::python {

template <class To, class From>
Maybe<To> narrowed(const Maybe<From>& value) {
  return value ? Maybe<To>(static_cast<To>(*value)) : std::nullopt;
}

/// `call` is `Function`, with its last parameter spread in the order of `with_quantize_keywords`.
template <auto Function, class... Leading>
struct SpreadQuantizeOptions {
  static auto call(const Leading&... leading, Maybe<bool> pow2, Maybe<double> eps,
                   Maybe<double> multiplier, Maybe<Element> element, Maybe<ScaleRule> rule,
                   bool hadamard, bool stochastic, Maybe<Seed> seed, bool refine,
                   Maybe<BlockShape> block, const Maybe<Tensor>& importance, bool columnwise,
                   bool search, const Maybe<Tensor>& input_moments) {
    return Function(leading..., {.pow2 = pow2,
                                 .eps = narrowed<float>(eps),
                                 .multiplier = narrowed<float>(multiplier),
                                 .element = element,
                                 .rule = rule,
                                 .hadamard = hadamard,
                                 .stochastic = stochastic,
                                 .seed = seed ? Maybe<std::uint64_t>(seed->value) : std::nullopt,
                                 .refine = refine,
                                 .block = block,
                                 .importance = importance,
                                 .columnwise = columnwise,
                                 .search = search,
                                 .input_moments = input_moments});
  }
};

template <class Define>
void with_quantize_keywords(const Define& define) {
  define(nb::kw_only(), unset("pow2"), unset("eps"), unset("multiplier"), unset("element"),
         unset("rule"), "hadamard"_a = false, "stochastic"_a = false, unset("seed"),
         "refine"_a = false, unset("block"), unset("importance"), "columnwise"_a = false,
         "search"_a = false, unset("input_moments"));
}

}  // namespace nybble::python
