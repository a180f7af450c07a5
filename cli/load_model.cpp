#include <iostream>

#include "commands.h"
#include "progress_bar.h"

namespace nybble::cli {

Model load_model(const ModelArguments& arguments) {
  set_threads(arguments.threads);
  ProgressBar bar;
  ModelOptions options{.format = arguments.format,
                       .device = arguments.device,
                       .kv = parse_dtype(arguments.kv),
                       .progress = bar.callback()};
  if (arguments.activations) {
    options.activations =
        arguments.activations == "int8" ? Activations::kInt8 : Activations::kFloat;
  }
  Model model = Model::load(arguments.source, options);
  for (const std::string& notice : model.info().notices) std::cerr << "nybble: " << notice << '\n';
  return model;
}

}  // namespace nybble::cli
