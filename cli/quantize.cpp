#include <iostream>
#include <map>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "interrupt.h"
#include "options.h"
#include "output.h"
#include "progress_bar.h"
#include "rounding.h"
#include "table.h"
#include "text.h"

namespace nybble::cli {
namespace {

void print_choice(const std::vector<QuantizedTensorInfo>& tensors) {
  Table rows{{"tensor", "format", "bytes", "estimated KL"}};
  for (const QuantizedTensorInfo& tensor : tensors) {
    if (!tensor.kl_divergence) continue;
    rows.push_back({displayable(tensor.name), tensor.format, std::to_string(tensor.bytes),
                    fixed(*tensor.kl_divergence, 6)});
  }
  print_table(rows, 2);
  std::cout << '\n';
}

void print_totals(const std::vector<QuantizedTensorInfo>& tensors) {
  std::map<std::string, std::pair<int, std::int64_t>> by_format;
  for (const QuantizedTensorInfo& tensor : tensors) {
    auto& [count, bytes] = by_format[tensor.format];
    ++count;
    bytes += tensor.bytes;
  }
  Table rows{{"format", "tensors", "bytes"}};
  for (const auto& [format, total] : by_format) {
    rows.push_back({format, std::to_string(total.first), std::to_string(total.second)});
  }
  print_table(rows, 1);
}

}  // namespace

void quantize(const ModelArguments& model_arguments, const QuantizeArguments& arguments,
              bool json) {
  if (model_arguments.format.has_value() == arguments.bits.has_value()) {
    throw UsageError("quantize takes either --format or --bits");
  }
  ProgressBar bar;
  const StopGuard guard;
  const QuantizedModelInfo result =
      quantize_model(model_arguments.source, arguments.output,
                     {.format = model_arguments.format,
                      .bits = arguments.bits,
                      .rounding = rounding_options(model_arguments, arguments.rounding),
                      .adapter = model_arguments.adapter,
                      .overwrite = arguments.force,
                      .on_notice = [&](std::string_view notice) { bar.notify(notice); },
                      .progress = bar.callback()});
  bar.erase();
  if (json) {
    nlohmann::ordered_json report = {{"bytes", result.bytes},
                                     {"bits_per_weight", result.bits_per_weight},
                                     {"tensors", to_json(result.tensors)},
                                     {"notices", result.notices}};
    if (result.adapter_survival) report["adapter_survival"] = *result.adapter_survival;
    print_json(report);
    return;
  }
  if (arguments.bits) print_choice(result.tensors);
  print_totals(result.tensors);
  std::cout << "\nWrote " << displayable(arguments.output) << ": "
            << megabytes(static_cast<double>(result.bytes)) << ", "
            << fixed(result.bits_per_weight, 2) << " bits a weight\n";
  if (const std::optional<double> share = result.adapter_survival) {
    std::cout << fixed(100 * *share, 0) << "% of the adapter's effect survived the rounding\n";
  }
}

}  // namespace nybble::cli
