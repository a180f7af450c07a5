#include "command_line.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iostream>
#include <limits>

#include <CLI/CLI.hpp>

#include "commands.h"
#include "nybble/version.h"
#include "output.h"

namespace nybble::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongCall = 2;

// A decimal whole number within a range. CLI11 alone would read "010" as eight.
CLI::Validator whole_number(std::uint64_t least,
                            std::uint64_t most = std::numeric_limits<std::int32_t>::max()) {
  const auto check = [least, most](std::string& text) -> std::string {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size() || value < least || value > most) {
      return "got '" + text + "'; expected a whole number from " + std::to_string(least) + " to " +
             std::to_string(most);
    }
    text = std::to_string(value);
    return {};
  };
  return {check, ""};
}

CLI::Validator real_number(double most, const std::string& expected) {
  const auto check = [most, expected](const std::string& text) -> std::string {
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    const bool valid = !text.empty() && *end == '\0' && value >= 0 && value <= most;
    return valid ? "" : "got '" + text + "'; expected " + expected;
  };
  return {check, ""};
}

CLI::Validator one_of(const std::vector<std::string>& names) {
  return CLI::IsMember(names, CLI::ignore_case);
}

void add_model_options(CLI::App& command, ModelArguments& arguments) {
  command.add_option("model", arguments.source, "A Hugging Face folder, a hub name or a GGUF file")
      ->required();
  command.add_option("--format", arguments.format, "Convert the weights while loading")
      ->transform(one_of(model_formats()));
  command
      .add_option("--activations", arguments.activations,
                  "The default is int8 where that is faster")
      ->transform(one_of({"float", "int8"}));
  command.add_option("--device", arguments.device, "One of 'nybble devices'")
      ->capture_default_str();
  command.add_option("--kv", arguments.kv, "The precision of the KV cache")
      ->transform(one_of({"f32", "f16"}))
      ->capture_default_str();
  command.add_option("--threads", arguments.threads, "The default is one for each core")
      ->transform(whole_number(0, 1024));
  command.add_option("--batch", arguments.batch, "Tokens in a forward pass (512)")
      ->transform(whole_number(1));
  command.add_option("--seed", arguments.seed, "Makes random choices repeatable")
      ->transform(whole_number(0, std::numeric_limits<std::uint64_t>::max()));
}

void add_generate_options(CLI::App& command, GenerateArguments& arguments) {
  GenerateOptions& options = arguments.options;
  command.add_option("-p,--prompt", arguments.prompt, "The question, or the text to continue")
      ->required();
  command.add_flag("--raw", options.raw, "Continue the prompt, without the chat template");
  command.add_option("--max-tokens", options.max_tokens, "Stop after this many new tokens")
      ->transform(whole_number(0))
      ->capture_default_str();
  command.add_option("--temperature", options.temperature, "0 always takes the likeliest token")
      ->check(real_number(std::numeric_limits<double>::max(), "a number, 0 or more"))
      ->capture_default_str();
  command.add_option("--top-k", options.top_k, "Sample among this many tokens; 0 for all")
      ->transform(whole_number(0))
      ->capture_default_str();
  command.add_option("--top-p", options.top_p, "Sample within this share of the probability")
      ->check(real_number(1, "a number from 0 to 1"))
      ->capture_default_str();
}

void add_bench_options(CLI::App& command, BenchArguments& arguments) {
  const auto add = [&](const char* name, std::int64_t& value, const char* help,
                       std::uint64_t least) {
    command.add_option(name, value, help)->transform(whole_number(least))->capture_default_str();
  };
  add("--prompt", arguments.prompt, "Tokens in the prompt; 0 skips it", 0);
  add("--generate", arguments.generate, "Tokens to generate; 0 skips it", 0);
  add("--depth", arguments.depth, "Tokens already in the context", 0);
  add("--repeat", arguments.repeat, "Timed runs, after one to warm up", 1);
}

}  // namespace

int run(std::vector<std::string> arguments) {
  const bool json = std::ranges::count(arguments, "--json") > 0;
  bool json_flag = false;
  ModelArguments model;
  GenerateArguments generation;
  BenchArguments benchmark;
  std::string path;

  CLI::App app("Runs and measures quantized language models.", "nybble");
  app.set_version_flag("--version", "nybble " + std::string(version()));
  app.require_subcommand(0, 1);
  const auto command = [&](const char* name, const char* help,
                           std::function<void()> action) -> CLI::App& {
    CLI::App* added = app.add_subcommand(name, help)->callback(std::move(action));
    added->add_flag("--json", json_flag, "Print one JSON object");
    return *added;
  };
  CLI::App& generate_command = command("generate", "Answer or continue a prompt",
                                       [&] { generate(model, generation, json_flag); });
  add_generate_options(generate_command, generation);
  add_model_options(generate_command, model);
  CLI::App& bench_command = command("bench", "Measure a model's speed and memory",
                                    [&] { bench(model, benchmark, json_flag); });
  add_bench_options(bench_command, benchmark);
  add_model_options(bench_command, model);
  command("inspect", "List the tensors and metadata of a file",
          [&] { inspect_file(path, json_flag); })
      .add_option(
          "path", path,
          "A .safetensors, .gguf, .npz or .npy file, a shard index or a Hugging Face folder")
      ->required();
  command("devices", "List the devices of this machine", [&] { list_devices(json_flag); });
  command("formats", "List the quantized formats", [&] { list_formats(json_flag); });

  try {
    std::ranges::reverse(arguments);  // As CLI11 takes them.
    app.parse(std::move(arguments));
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A command");
    if (!std::cout.flush()) throw IoError("cannot write to standard output");
    return 0;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    report_error("UsageError", std::string(error.what()) + ". See nybble --help.", json);
    return kWrongCall;
  } catch (const std::exception& error) {
    report_error(error_type(error), error.what(), json_flag);
    return kFailure;
  }
}

}  // namespace nybble::cli
