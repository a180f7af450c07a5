#include <algorithm>

#include "core/message.h"
#include "graph/graph_impl.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

void check_options(const CompileOptions& options) {
  if (std::ranges::find(options.rngs, nullptr) != options.rngs.end())
    throw ValueError("compile: one of the random sources is null");
  for (const Tensor& x : options.state) await_values("compile", array_of(x));
}

}  // namespace

Graph compile(const TensorFunction& function, const std::vector<Tensor>& examples,
              const CompileOptions& options) {
  if (!function) throw ValueError("compile: no function was given");
  if (thread_route().capture != nullptr) {
    throw ContextError(
        "compile: called inside another compile; compile the inner function first, or just call "
        "it");
  }
  check_options(options);
  const auto capture = std::make_shared<Capture>();
  const auto end = [](Capture* ended) {
    thread_route().capture = nullptr;
    ended->end();
  };
  const std::unique_ptr<Capture, decltype(end)> ending(capture.get());

  Blueprint blueprint{.state = options.state, .was_recorded = !thread_mode().no_grad};
  std::vector<Tensor> arguments;
  for (const Tensor& example : examples) {
    const Tensor& symbol = arguments.emplace_back(make_symbol(*capture, array_of(example)));
    symbol.impl().context = example.impl().context;
    symbol.set_requires_grad(example.requires_grad());
    blueprint.inputs.push_back({.name = message("input", blueprint.inputs.size()),
                                .pattern = capture->pattern_of(array_of(symbol)),
                                .is_tracked = example.requires_grad()});
  }

  capture->open_scope(options.state, options.rngs);
  thread_route().capture = capture.get();
  const std::vector<Tensor> results = function(arguments);
  std::vector<Pattern> values;
  for (const Tensor& result : results) {
    capture_of("compile", std::array{&array_of(result)});  // Refuses another graph's symbols.
    values.push_back(capture->pattern_of(array_of(result)));
  }
  thread_route().capture = nullptr;

  blueprint.program = std::move(capture->program());
  for (std::size_t i = 0; i < results.size(); ++i)
    blueprint.add_output(message("output", i), values[i], results[i]);
  blueprint.find_variables(results, arguments, capture->scope());
  return Graph(std::make_shared<GraphImpl>(std::move(blueprint)));
}

}  // namespace nybble
