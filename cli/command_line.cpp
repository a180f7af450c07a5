#include "command_line.h"

#include <algorithm>
#include <csignal>
#include <iostream>

#include "interrupt.h"
#include "nybble/version.h"
#include "output.h"
#include "shared_options.h"

namespace nybble::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongCall = 2;

void add_generate_options(Command command, ModelArguments& model, GenerateArguments& arguments) {
  command.add("-p,--prompt", &arguments.prompt, "The question, or the text to continue").required();
  command.add("--raw", &arguments.sampling.options.raw,
              "Continue the prompt, without the chat template");
  add_sampling_options(command, arguments.sampling);
  add_model_options(command, model);
}

void add_chat_options(Command command, ModelArguments& model, ChatArguments& arguments) {
  command.add("--context", &arguments.context, "Remember fewer tokens than the model could")
      .whole_number(1);
  add_sampling_options(command, arguments.sampling);
  add_model_options(command, model);
}

void add_bench_options(Command command, ModelArguments& model, BenchArguments& arguments) {
  const auto add = [&](const char* name, std::int64_t& value, const char* help,
                       std::uint64_t least) {
    command.add(name, &value, help).whole_number(least).show_default();
  };
  add("--prompt", arguments.prompt, "Tokens in the prompt; 0 skips it", 0);
  add("--generate", arguments.generate, "Tokens to generate; 0 skips it", 0);
  add("--depth", arguments.depth, "Tokens already in the context", 0);
  add("--repeat", arguments.repeat, "Timed runs, after one to warm up", 1);
  add_model_options(command, model);
}

void add_eval_options(Command command, ModelArguments& model, EvalArguments& arguments) {
  add_text_options(command, arguments.text);
  command.add("--against", &arguments.against, "A model to compare its predictions with");
  add_model_options(command, model);
}

void add_quantize_options(Command command, ModelArguments& model, QuantizeArguments& arguments) {
  command.add("-o,--output", &arguments.output, "A .gguf file, or a folder").required();
  command.add("--format", &model.format, "A format, or one of llama.cpp's mixes")
      .one_of(model_formats());
  command
      .add("--bits", &arguments.bits, "Or a budget: choose formats within this many bits a weight")
      .positive_number();
  command.add("--force", &arguments.force, "Replace the output if it exists");
  add_rounding_options(command, arguments.rounding);
  add_source_options(command, model);
}

void add_compare_options(Command command, ModelArguments& model, CompareArguments& arguments) {
  add_text_options(command, arguments.text);
  command.add("--formats", &arguments.formats,
              "Formats and budgets of bits, such as q4_0,nvfp4,4.5");
  command.add("--plot", &arguments.plot, "An .svg file for a plot of size against quality");
  add_rounding_options(command, arguments.rounding);
  add_running_options(command, model);
  add_source_options(command, model);
}

}  // namespace

int run(std::vector<std::string> arguments) {
  // A file past the size limit is then an error like a full disk, and is cleaned up.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  const bool asks_for_json = std::ranges::count(arguments, "--json") > 0;
  bool json = false;
  ModelArguments model;

  Parser parser("nybble", std::string(version()), "Runs, quantizes and measures language models.");
  const auto command = [&](const char* name, const char* help, std::function<void()> action) {
    Command added = parser.add(name, help, std::move(action));
    added.add("--json", &json, "Print one JSON object");
    return added;
  };

  GenerateArguments generation;
  add_generate_options(command("generate", "Answer or continue a prompt",
                               [&] { generate(model, generation, json); }),
                       model, generation);

  ChatArguments conversation;
  add_chat_options(command("chat", "Hold a conversation", [&] { chat(model, conversation, json); }),
                   model, conversation);

  BenchArguments benchmark;
  add_bench_options(command("bench", "Measure a model's speed and memory",
                            [&] { bench(model, benchmark, json); }),
                    model, benchmark);

  EvalArguments evaluation;
  add_eval_options(command("eval", "Measure perplexity, and divergence from another model",
                           [&] { eval(model, evaluation, json); }),
                   model, evaluation);

  QuantizeArguments quantizing;
  add_quantize_options(command("quantize", "Write a model in another format",
                               [&] { quantize(model, quantizing, json); }),
                       model, quantizing);

  CompareArguments comparing;
  add_compare_options(command("compare", "Measure what each format costs a model",
                              [&] { compare(model, comparing, json); }),
                      model, comparing);

  std::string path;
  command("inspect", "List the tensors and metadata of a file", [&] { inspect_file(path, json); })
      .add("path", &path,
           "A .safetensors, .gguf, .npz or .npy file, a shard index or a Hugging Face folder")
      .required();
  command("devices", "List the devices of this machine", [&] { list_devices(json); });
  command("formats", "List the quantized formats", [&] { list_formats(json); });

  try {
    parser.run(std::move(arguments));
    if (!std::cout.flush()) throw IoError("cannot write to standard output");
    return 0;
  } catch (const UsageError& error) {
    report_error("UsageError", std::string(error.what()) + ". See nybble --help.", asks_for_json);
    return kWrongCall;
  } catch (const Cancelled& error) {
    report_error("Cancelled", error.what(), json);
    std::cout.flush();
    // Ending by the signal tells a shell to stop its loop or script too.
    static_cast<void>(std::raise(last_signal()));
    return kFailure;
  } catch (const std::exception& error) {
    report_error(error_type(error), error.what(), json);
    return kFailure;
  }
}

}  // namespace nybble::cli
