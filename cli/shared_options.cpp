#include "shared_options.h"

namespace nybble::cli {

void add_model_options(Command& command, ModelArguments& arguments) {
  command.add("model", &arguments.source, "A Hugging Face folder, a hub name or a GGUF file")
      .required();
  command.add("--format", &arguments.format, "Convert the weights while loading")
      .one_of(model_formats());
  command.add("--activations", &arguments.activations, "The default is int8 where that is faster")
      .one_of({"float", "int8"});
  command.add("--device", &arguments.device, "One of 'nybble devices'").show_default();
  command.add("--kv", &arguments.kv, "The precision of the KV cache")
      .one_of({"f32", "f16", "int8"})
      .show_default();
  command.add("--threads", &arguments.threads, "The default is one for each core")
      .whole_number(0, 1024);
  command.add("--batch", &arguments.batch, "Tokens in a forward pass (512)").whole_number(1);
  command.add("--seed", &arguments.seed, "Makes random choices repeatable")
      .whole_number(0, std::numeric_limits<std::uint64_t>::max());
}

void add_text_options(Command& command, TextArguments& arguments) {
  constexpr std::uint64_t kLeastWindow = 6;
  command.add("--text", &arguments.path, "A text file to measure on, or - for standard input")
      .required();
  command.add("--context", &arguments.context, "Tokens in a window (512)")
      .whole_number(kLeastWindow);
  command.add("--max-tokens", &arguments.max_tokens, "Read no more of the text than this")
      .whole_number(kLeastWindow);
}

void add_sampling_options(Command& command, GenerateOptions& options) {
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
}

}  // namespace nybble::cli
