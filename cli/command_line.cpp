#include "command_line.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <csignal>
#include <iostream>
#include <memory>

#include "error_type.h"
#include "interrupt.h"
#include "nybble/distributed.h"
#include "nybble/version.h"
#include "output.h"
#include "shared_options.h"
#include "text.h"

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
  command.add("--profile", &arguments.profile, "Also show the time by operation, in one more run");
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

bool is_format_or_budget(const std::string& word) {
  double bits = 0;
  const char* end = word.data() + word.size();
  if (std::from_chars(word.data(), end, bits).ptr == end) return bits > 0 && std::isfinite(bits);
  return std::ranges::count(model_formats(), lowered(word)) > 0;
}

// compare_formats checks the list too, but its error could not be told from a failure.
std::string format_list_fault(const std::string& list) {
  const std::vector<std::string> words = comma_separated(list);
  if (!words.empty() && std::ranges::all_of(words, is_format_or_budget)) return "";
  std::string expected = "numbers above 0, or any of";
  for (const std::string& name : model_formats()) expected += " " + name;
  return expected;
}

void add_compare_options(Command command, ModelArguments& model, CompareArguments& arguments) {
  add_text_options(command, arguments.text);
  command
      .add("--formats", &arguments.formats, "Formats and budgets of bits, such as q4_0,nvfp4,4.5")
      .check(format_list_fault);
  command.add("--plot", &arguments.plot, "An .svg file for a plot of size against quality")
      .check([](const std::string& path) {
        return lowered(path).ends_with(".svg") ? "" : "a name that ends in .svg";
      });
  command.add("--force", &arguments.force, "Replace the plot if it exists");
  add_rounding_options(command, arguments.rounding);
  add_running_options(command, model);
  add_source_options(command, model);
}

void add_training_options(Command& command, FinetuneOptions& options) {
  const auto count = [&](const char* name, std::int64_t& value, const char* help, int least,
                         int most = std::numeric_limits<int>::max()) {
    command.add(name, &value, help).whole_number(least, most).show_default();
  };
  const auto number = [&](const char* name, double& value, const char* help) {
    command.add(name, &value, help).real_number(0).show_default();
  };
  command.add("--steps", &options.steps, "The default is one pass over the data").whole_number(1);
  count("--examples", options.examples, "Examples in a step, on all ranks together", 1, 1 << 16);
  command.add("--context", &options.context, "The most tokens in an example (512)").whole_number(6);
  count("--batch", options.batch, "Short examples share a forward pass of this many tokens", 1);
  count("--rank", options.rank, "The rank of the adapter", 1, 4096);
  command.add("--alpha", &options.alpha, "Scales it by alpha / rank; twice the rank by default")
      .positive_number();
  number("--lr", options.lr, "The learning rate");
  command.add("--schedule", &options.schedule, "How that falls")
      .one_of({"constant", "linear", "cosine"})
      .show_default();
  count("--warmup", options.warmup, "Steps over which it first rises", 0);
  number("--weight-decay", options.weight_decay, "AdamW's");
  number("--clip", options.clip, "The largest norm of the gradient; 0 for any");
  command.add("--validation", &options.validation, "The share of examples to hold out")
      .real_number(0, 0.5)
      .show_default();
  count("--save-every", options.save_every, "Steps between checkpoints", 1);
  count("--activation-memory", options.activation_memory, "MB, past which layers are recomputed",
        0);
}

void add_finetune_options(Command command, ModelArguments& model, FinetuneArguments& arguments) {
  FinetuneOptions& options = arguments.options;
  command.add("--data", &arguments.data, "Plain text, or JSON Lines").required();
  command.add("-o,--output", &arguments.output, "A folder for the adapter").required();
  command.add("--resume", &options.resume, "Go on from the checkpoint there");
  command.add("--force", &options.overwrite, "Start again, though the folder is not empty");
  command.add("--raw", &options.raw, "Join prompts and completions without the chat template");
  command.add("--targets", &arguments.targets, "The matrices to adapt, such as q_proj,v_proj")
      .check([](const std::string& list) { return comma_separated(list).empty() ? "a name" : ""; });
  add_training_options(command, options);
  add_format_option(command, model);
  add_activations_option(command, model);
  add_source_options(command, model);
}

// Of all the ranks, only the first prints JSON: that of the result, or of an error.
void finetune_on_rank(const ModelArguments& model, const FinetuneArguments& arguments, bool& json) {
  json = json && distributed::rank() == 0;
  finetune(model, arguments, json);
}

}  // namespace

int run(std::vector<std::string> arguments) {
  // A file past the size limit is then an error like a full disk, and is cleaned up.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  const bool asks_for_json = std::ranges::count(arguments, "--json") > 0;
  bool json = false;
  ModelArguments model;

  Parser parser("nybble", std::string(version()),
                "Runs, quantizes, measures and fine-tunes language models.");
  const auto command = [&](const char* name, const char* help, std::function<void()> action) {
    Command added = parser.add(name, help, std::move(action));
    added.add("--json", &json, "Print one JSON object");
    return added;
  };
  const auto model_command =
      [&]<class Arguments>(const char* name, const char* help,
                           void (*add_options)(Command, ModelArguments&, Arguments&), auto action) {
        const auto own = std::make_shared<Arguments>();
        const auto act = [&model, &json, own, action] { action(model, *own, json); };
        add_options(command(name, help, act), model, *own);
      };

  model_command("generate", "Answer or continue a prompt", add_generate_options, generate);
  model_command("chat", "Hold a conversation", add_chat_options, chat);
  model_command("bench", "Measure a model's speed and memory", add_bench_options, bench);
  model_command("eval", "Measure perplexity, and divergence from another model", add_eval_options,
                eval);
  model_command("quantize", "Write a model in another format", add_quantize_options, quantize);
  model_command("compare", "Measure what each format costs a model", add_compare_options, compare);
  model_command("finetune", "Train a LoRA adapter", add_finetune_options, finetune_on_rank);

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
    const char* type = error_type(error);
    report_error(type != nullptr ? type : "Error", error.what(), json);
    return kFailure;
  }
}

}  // namespace nybble::cli
