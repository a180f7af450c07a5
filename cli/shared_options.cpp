#include "shared_options.h"

#include <charconv>

namespace nybble::cli {
namespace {

constexpr std::uint64_t kLeastWindow = 6;

TemplateValue template_value(const std::string& text) {
  if (text == "true" || text == "True" || text == "TRUE") return true;
  if (text == "false" || text == "False" || text == "FALSE") return false;
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  if (std::to_string(number) == text) return number;
  return text;
}

}  // namespace

GenerateOptions SamplingArguments::resolve(const ModelArguments& model) const {
  GenerateOptions resolved = options;
  resolved.batch = model.batch;
  resolved.seed = model.seed;
  for (const std::string& variable : variables) {
    const std::size_t sign = variable.find('=');
    resolved.variables[variable.substr(0, sign)] = template_value(variable.substr(sign + 1));
  }
  if (no_think && !resolved.variables.emplace("enable_thinking", false).second) {
    throw UsageError("--no-think sets enable_thinking, so --set cannot");
  }
  if (resolved.raw && (resolved.system || !resolved.variables.empty())) {
    throw UsageError("--system, --set and --no-think need the chat template, which --raw skips");
  }
  return resolved;
}

void add_source_options(Command& command, ModelArguments& arguments) {
  command.add("model", &arguments.source, "A Hugging Face folder, a hub name or a GGUF file")
      .required();
  command.add("--adapter", &arguments.adapter, "A folder with a LoRA adapter for it");
  command.add("--device", &arguments.device, "One of 'nybble devices'").show_default();
  command.add("--threads", &arguments.threads, "The default is one for each core")
      .whole_number(0, 1024);
  command.add("--seed", &arguments.seed, "Makes random choices repeatable")
      .whole_number(0, std::numeric_limits<std::uint64_t>::max());
}

void add_format_option(Command& command, ModelArguments& arguments) {
  command.add("--format", &arguments.format, "Convert the weights while loading")
      .one_of(model_formats());
}

void add_activations_option(Command& command, ModelArguments& arguments) {
  command.add("--activations", &arguments.activations, "The default is int8 where that is faster")
      .one_of({"float", "int8"});
}

void add_running_options(Command& command, ModelArguments& arguments) {
  add_activations_option(command, arguments);
  command.add("--kv", &arguments.kv, "The precision of the KV cache")
      .one_of({"f32", "f16", "int8"})
      .show_default();
  command.add("--batch", &arguments.batch, "Tokens in a forward pass").whole_number(1);
}

void add_model_options(Command& command, ModelArguments& arguments) {
  add_format_option(command, arguments);
  add_running_options(command, arguments);
  add_source_options(command, arguments);
}

void add_rounding_options(Command& command, RoundingArguments& arguments) {
  command.add("--calibrate", &arguments.calibrate, "A text file like what the model will read");
  command.add("--calibration-tokens", &arguments.calibration_tokens, "Read no more of it than this")
      .whole_number(kLeastWindow)
      .show_default();
  command.add("--no-search", &arguments.no_search, "Choose scales by each format's own rule");
  command.add("--pure", &arguments.pure, "Give the output matrix and others no extra bits");
}

void add_text_options(Command& command, TextArguments& arguments) {
  command.add("--text", &arguments.path, "A text file to measure on, or - for standard input")
      .required();
  command.add("--context", &arguments.context, "Tokens in a window (512)")
      .whole_number(kLeastWindow);
  command.add("--max-tokens", &arguments.max_tokens, "Read no more of the text than this")
      .whole_number(kLeastWindow);
}

void add_sampling_options(Command& command, SamplingArguments& arguments) {
  GenerateOptions& options = arguments.options;
  command.add("--system", &options.system, "The system prompt");
  command.add("--max-tokens", &options.max_tokens, "Stop after this many new tokens")
      .whole_number(0)
      .show_default();
  command.add("--temperature", &options.temperature, "0 always takes the likeliest token")
      .real_number(0)
      .show_default();
  command.add("--top-k", &options.top_k, "Sample among this many tokens; 0 for all")
      .whole_number(0)
      .show_default();
  command.add("--top-p", &options.top_p, "Sample within this share of the probability")
      .real_number(0, 1)
      .show_default();
  command.add("--min-p", &options.min_p, "Drop tokens below this share of the best's probability")
      .real_number(0, 1)
      .show_default();
  command.add("--repeat-penalty", &options.repeat_penalty, "Above 1, makes recent tokens rarer")
      .positive_number()
      .show_default();
  command.add("--repeat-window", &options.repeat_window, "How many tokens are recent; 0 for all")
      .whole_number(0)
      .show_default();
  command.add("--stop", &options.stop, "End the answer before this text; may be repeated")
      .check([](const std::string& text) { return text.empty() ? "some text" : ""; });
  command.add("--set", &arguments.variables, "NAME=VALUE for the chat template; may be repeated")
      .check([](const std::string& text) {
        return text.starts_with('=') || text.find('=') == std::string::npos ? "NAME=VALUE" : "";
      });
  command.add("--no-think", &arguments.no_think, "Short for --set enable_thinking=false");
}

}  // namespace nybble::cli
