#include <unistd.h>

#include <iostream>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "output.h"
#include "progress_bar.h"
#include "text.h"

namespace nybble::cli {

void generate(const ModelArguments& model_arguments, const GenerateArguments& arguments,
              bool json) {
  GenerateOptions options = arguments.sampling.resolve(model_arguments);
  const Model model = load_model(model_arguments);
  ProgressBar bar;
  options.progress = bar.callback();

  const bool is_terminal = isatty(STDOUT_FILENO) != 0;
  std::int64_t pieces = 0;
  const auto on_token = [&](std::string_view text) {
    if (!json)
      return static_cast<bool>(std::cout << (is_terminal ? printable(text) : text) << std::flush);
    bar.update({"Generating", ++pieces, options.max_tokens});
    return true;
  };
  const Generation result = Session(model).generate(arguments.prompt, on_token, options);

  const auto bytes = static_cast<double>(model.info().weight_bytes);
  const double bits = 8 * bytes / static_cast<double>(model.info().parameters);
  if (json) {
    bar.update({"Generating", 1, 1});
    print_json({{"text", result.text},
                {"tokens", result.tokens},
                {"prompt_tokens", result.prompt_tokens},
                {"stop_reason", name(result.stop_reason)},
                {"prompt_tokens_per_second", result.prompt_tokens_per_second},
                {"generate_tokens_per_second", result.generate_tokens_per_second},
                {"bits_per_weight", bits}});
    return;
  }
  std::cout << '\n' << std::flush;
  if (result.stop_reason == StopReason::kContextFull) {
    std::cerr << "nybble: stopped, because the context of " << model.info().context_length
              << " tokens is full\n";
  }
  std::cerr << "[prompt: " << result.prompt_tokens.size() << " tokens, "
            << fixed(result.prompt_tokens_per_second, 0)
            << " a second | answer: " << result.tokens.size() << " tokens, "
            << fixed(result.generate_tokens_per_second, 0)
            << " a second | weights: " << megabytes(bytes) << ", " << fixed(bits, 2) << " bits each"
            << "]\n";
}

}  // namespace nybble::cli
