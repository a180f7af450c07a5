#include <iostream>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "measures.h"
#include "output.h"
#include "progress_bar.h"

namespace nybble::cli {
namespace {

void print_text(const Evaluation& result) {
  std::cout << "perplexity       " << fixed(result.perplexity, 4) << " ± "
            << fixed(result.perplexity_error, 4);
  if (const std::optional<Agreement>& agreement = result.agreement) {
    std::cout << " (the reference's is " << fixed(agreement->reference_perplexity, 4) << ")\n"
              << "KL divergence    " << fixed(agreement->kl_divergence, 6) << " ± "
              << fixed(agreement->kl_divergence_error, 6) << '\n'
              << "top-1 agreement  " << fixed(100 * agreement->top1_agreement, 2) << '%';
  }
  std::cout << "\ntokens           " << result.tokens << ", the second half of " << result.windows
            << (result.windows == 1 ? " window of " : " windows of ") << result.context << '\n';
}

}  // namespace

void eval(const ModelArguments& model_arguments, const EvalArguments& arguments, bool json) {
  const TextSource text = existing_text(arguments.text.path);
  const Model model = load_model(model_arguments);
  ProgressBar bar;
  EvaluateOptions options{.context = arguments.text.context,
                          .max_tokens = arguments.text.max_tokens,
                          .batch = model_arguments.batch,
                          .progress = bar.callback()};
  if (arguments.against) {
    options.against = load_model({.source = *arguments.against,
                                  .device = model_arguments.device,
                                  .threads = model_arguments.threads});
  }
  const Evaluation result = evaluate(model, text, options);
  bar.erase();
  if (json) {
    print_json(to_json(result));
  } else {
    print_text(result);
  }
}

}  // namespace nybble::cli
