#include "commands.h"
#include "progress_bar.h"

namespace nybble::cli {

ModelOptions model_options(const ModelArguments& arguments) {
  set_threads(arguments.threads);
  ModelOptions options{.format = arguments.format,
                       .device = arguments.device,
                       .adapter = arguments.adapter,
                       .kv = parse_dtype(arguments.kv)};
  if (arguments.activations) {
    options.activations =
        arguments.activations == "int8" ? Activations::kInt8 : Activations::kFloat;
  }
  return options;
}

Model load_model(const ModelArguments& arguments) {
  ProgressBar bar;
  ModelOptions options = model_options(arguments);
  options.progress = bar.callback();
  Model model = Model::load(arguments.source, options);
  for (const std::string& notice : model.info().notices) bar.notify(notice);
  return model;
}

}  // namespace nybble::cli
