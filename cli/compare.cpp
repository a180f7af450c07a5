#include <iostream>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "interrupt.h"
#include "measures.h"
#include "output.h"
#include "progress_bar.h"
#include "rounding.h"
#include "table.h"
#include "text.h"

namespace nybble::cli {
namespace {

using Json = nlohmann::ordered_json;

Json as_json(const Comparison& comparison) {
  Json rows = Json::array();
  for (const ComparedFormat& row : comparison.rows) {
    Json fields = {
        {"format", row.format}, {"bytes", row.bytes}, {"bits_per_weight", row.bits_per_weight}};
    fields.update(to_json(row.evaluation));
    fields.update({{"prompt_tokens_per_second", row.prompt_tokens_per_second},
                   {"generate_tokens_per_second", row.generate_tokens_per_second},
                   {"worst_tensors", to_json(row.worst_tensors)}});
    rows.push_back(std::move(fields));
  }
  return {{"rows", rows}, {"is_calibrated", comparison.is_calibrated}};
}

void print_figures(const Comparison& comparison) {
  Table rows{
      {"format", "MB", "bits", "KL", "top-1", "perplexity", "prompt tok/s", "generate tok/s"}};
  for (const ComparedFormat& row : comparison.rows) {
    const Agreement agreement = row.evaluation.agreement.value_or(Agreement());
    rows.push_back({row.format, fixed(static_cast<double>(row.bytes) / 1e6, 1),
                    fixed(row.bits_per_weight, 2), fixed(agreement.kl_divergence, 4),
                    fixed(100 * agreement.top1_agreement, 1) + '%',
                    fixed(row.evaluation.perplexity, 2), fixed(row.prompt_tokens_per_second, 0),
                    fixed(row.generate_tokens_per_second, 0)});
  }
  print_table(rows, 1);
}

void print_worst_tensors(const Comparison& comparison) {
  Table rows{{"format", "suffers most", "as", "estimated KL"}};
  for (const ComparedFormat& row : comparison.rows) {
    for (const QuantizedTensorInfo& tensor : row.worst_tensors) {
      rows.push_back({&tensor == row.worst_tensors.data() ? row.format : "",
                      displayable(tensor.name), tensor.format,
                      fixed(tensor.kl_divergence.value_or(0), 5)});
    }
  }
  if (rows.size() == 1) return;
  std::cout << '\n';
  print_table(rows, 3);
}

}  // namespace

void compare(const ModelArguments& model_arguments, const CompareArguments& arguments, bool json) {
  const TextSource text = existing_text(arguments.text.path);
  const ModelOptions running = model_options(model_arguments);
  ProgressBar bar;
  CompareOptions options{.rounding = rounding_options(model_arguments, arguments.rounding),
                         .context = arguments.text.context,
                         .batch = model_arguments.batch,
                         .activations = running.activations,
                         .kv = running.kv,
                         .adapter = running.adapter,
                         .plot = arguments.plot,
                         .overwrite = arguments.force,
                         .on_notice = [&](std::string_view notice) { bar.notify(notice); },
                         .progress = bar.callback()};
  if (arguments.formats) options.formats = {*arguments.formats};
  options.max_tokens = arguments.text.max_tokens.value_or(options.max_tokens);

  const StopGuard guard;
  const Comparison comparison = compare_formats(model_arguments.source, text, options);
  bar.erase();
  if (json) {
    print_json(as_json(comparison));
    return;
  }
  print_figures(comparison);
  print_worst_tensors(comparison);
}

}  // namespace nybble::cli
