#include "rounding.h"

#include <nlohmann/json.hpp>

#include "measures.h"

namespace nybble::cli {

RoundingOptions rounding_options(const ModelArguments& model, const RoundingArguments& arguments) {
  RoundingOptions options{.calibration_tokens = arguments.calibration_tokens,
                          .search = !arguments.no_search,
                          .pure = arguments.pure,
                          .device = model_options(model).device,
                          .seed = model.seed.value_or(0)};
  if (arguments.calibrate) options.calibrate = existing_text(*arguments.calibrate);
  return options;
}

nlohmann::ordered_json to_json(std::span<const QuantizedTensorInfo> tensors) {
  auto rows = nlohmann::ordered_json::array();
  for (const QuantizedTensorInfo& tensor : tensors) {
    rows.push_back({{"name", tensor.name},
                    {"shape", std::vector(tensor.shape.begin(), tensor.shape.end())},
                    {"format", tensor.format},
                    {"bytes", tensor.bytes}});
    if (tensor.kl_divergence) rows.back()["kl_divergence"] = *tensor.kl_divergence;
  }
  return rows;
}

}  // namespace nybble::cli
