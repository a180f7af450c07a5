#include <algorithm>
#include <chrono>
#include <iostream>
#include <random>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "measures.h"
#include "nybble/profile.h"
#include "output.h"
#include "progress_bar.h"
#include "table.h"

namespace nybble::cli {
namespace {

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// Times the model on random tokens, without tokenizing or sampling.
class Benchmark {
 public:
  Benchmark(const Model& model, const ModelArguments& model_arguments,
            const BenchArguments& arguments)
      : session_(model),
        arguments_(arguments),
        batch_(model_arguments.batch),
        vocabulary_(static_cast<std::uint64_t>(model.info().vocabulary_size)),
        random_(model_arguments.seed.value_or(0)) {
    if (arguments.depth > 0) session_.feed(random_tokens(arguments.depth), batch_, bar_.callback());
  }

  /// The tokens a second of each timed run, in which `count` tokens are fed `step` at a time.
  std::vector<double> measure(std::string_view task, std::int64_t count, std::int64_t step) {
    std::vector<double> speeds;
    for (std::int64_t run = 0; count > 0 && run <= arguments_.repeat; ++run) {
      const double seconds = time(count, step);
      if (run > 0) speeds.push_back(static_cast<double>(count) / seconds);
      bar_.update({task, run + 1, arguments_.repeat + 1});
    }
    return speeds;
  }

  /// Of one more such run. The last entry is the time between the kernels.
  std::vector<Profile::Entry> profile(std::int64_t count, std::int64_t step) {
    if (count == 0 || !arguments_.profile) return {};
    const Profile scope;
    double rest = time(count, step);
    std::vector<Profile::Entry> entries = scope.entries();
    for (const Profile::Entry& entry : entries) rest -= entry.seconds;
    entries.push_back({"(between kernels)", 0, rest});
    return entries;
  }

 private:
  double time(std::int64_t count, std::int64_t step) {
    const std::vector<Token> ids = random_tokens(count);
    session_.truncate(arguments_.depth);
    const auto start = std::chrono::steady_clock::now();
    // A sampler needs the logits on the host, and fetching them waits for the device.
    for (std::int64_t i = 0; i < count; i += step) {
      session_.feed(std::span(ids).subspan(i, step), batch_).to(Device());
    }
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  std::vector<Token> random_tokens(std::int64_t count) {
    std::vector<Token> ids(static_cast<std::size_t>(count));
    for (Token& id : ids) id = static_cast<Token>(random_() % vocabulary_);
    return ids;
  }

  Session session_;
  BenchArguments arguments_;
  std::optional<std::int64_t> batch_;
  std::uint64_t vocabulary_;
  std::mt19937_64 random_;
  ProgressBar bar_;
};

void print_speed(std::string_view label, std::int64_t count, const std::vector<double>& speeds) {
  if (speeds.empty()) return;
  const auto [slowest, fastest] = std::ranges::minmax(speeds);
  std::cout << label << fixed(median(speeds), 1) << " tokens a second (" << count << " tokens; "
            << fixed(slowest, 1) << " to " << fixed(fastest, 1) << ")\n";
}

nlohmann::ordered_json as_json(const std::vector<Profile::Entry>& entries) {
  auto rows = nlohmann::ordered_json::array();
  for (const auto& [op, calls, seconds] : entries)
    rows.push_back({{"op", op}, {"calls", calls}, {"seconds", seconds}});
  return rows;
}

void print_profile(const std::string& title, const std::vector<Profile::Entry>& entries) {
  if (entries.empty()) return;
  double total = 0;
  for (const Profile::Entry& entry : entries) total += entry.seconds;
  Table rows{{title, "calls", "ms", "share"}};
  for (const auto& [op, calls, seconds] : entries) {
    rows.push_back({op, calls > 0 ? std::to_string(calls) : "", fixed(1000 * seconds, 2),
                    fixed(100 * seconds / total, 1) + '%'});
  }
  std::cout << '\n';
  print_table(rows, 1);
}

}  // namespace

void bench(const ModelArguments& model_arguments, const BenchArguments& arguments, bool json) {
  const Model model = load_model(model_arguments);
  const ModelInfo& info = model.info();
  const std::int64_t longest = arguments.depth + std::max(arguments.prompt, arguments.generate);
  if (longest > info.context_length) {
    throw ShapeError("bench: these counts need " + std::to_string(longest) +
                     " tokens; this model's context holds " + std::to_string(info.context_length));
  }
  Benchmark benchmark(model, model_arguments, arguments);
  const auto prompt = benchmark.measure("Timing the prompt", arguments.prompt, arguments.prompt);
  const auto generation = benchmark.measure("Timing generation", arguments.generate, 1);
  const auto in_prompt = benchmark.profile(arguments.prompt, arguments.prompt);
  const auto in_generation = benchmark.profile(arguments.generate, 1);
  const Device device(model_arguments.device);

  if (json) {
    print_json({{"prompt_tokens_per_second", median(prompt)},
                {"generate_tokens_per_second", median(generation)},
                {"peak_rss_bytes", peak_rss_bytes()},
                {"prompt_runs", prompt},
                {"generate_runs", generation},
                {"prompt_profile", as_json(in_prompt)},
                {"generate_profile", as_json(in_generation)},
                {"parameters", info.parameters},
                {"weight_bytes", info.weight_bytes},
                {"threads", threads()},
                {"device", device.description()},
                {"is_software", device.is_software()}});
    return;
  }
  std::cout << "model     " << info.architecture << ", "
            << fixed(static_cast<double>(info.parameters) / 1e6, 1) << " million parameters in "
            << megabytes(static_cast<double>(info.weight_bytes)) << '\n'
            << "device    " << device.description() << '\n';
  if (device.is_software())
    std::cout << "          It runs on the CPU: these are not a GPU's speeds.\n";
  print_speed("prompt    ", arguments.prompt, prompt);
  print_speed("generate  ", arguments.generate, generation);
  std::cout << "memory    " << megabytes(static_cast<double>(peak_rss_bytes())) << " at most\n";
  print_profile("prompt", in_prompt);
  print_profile("generating", in_generation);
}

}  // namespace nybble::cli
