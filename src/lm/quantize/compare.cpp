#include <algorithm>
#include <charconv>
#include <chrono>
#include <sstream>

#include "core/ascii.h"
#include "core/message.h"
#include "core/progress.h"
#include "core/shapes.h"
#include "io/atomic_file.h"
#include "lm/adapter_files.h"
#include "lm/export/containers.h"
#include "lm/export/model_writer.h"
#include "lm/load.h"
#include "lm/measure/scorer.h"
#include "lm/quantize/calibration.h"
#include "lm/quantize/merge.h"
#include "lm/quantize/plan.h"

namespace nybble {
namespace {

constexpr const char* kCommonFormats[] = {"q8_0",   "int8", "fp8_e4m3", "q5_k_m", "q4_k_m",
                                          "iq4_nl", "q4_0", "nvfp4",    "mxfp4",  "q3_k_m"};
constexpr std::size_t kWorstTensors = 3;
constexpr Index kBlamedTokens = 2048;

std::optional<double> as_bits(std::string_view entry) {
  double bits = 0;
  const auto [end, error] = std::from_chars(entry.data(), entry.data() + entry.size(), bits);
  return error == std::errc() && end == entry.data() + entry.size() ? std::optional(bits)
                                                                    : std::nullopt;
}

std::vector<std::string> checked_entries(const std::vector<std::string>& lists) {
  if (lists.empty()) return {std::begin(kCommonFormats), std::end(kCommonFormats)};
  std::vector<std::string> entries;
  for (const std::string& list : lists) {
    std::istringstream words(list);
    for (std::string word; std::getline(words, word, ',');) {
      if (trim(word).empty()) continue;
      std::string entry = as_bits(trim(word)) ? std::string(trim(word)) : parse_model_format(word);
      if (std::ranges::count(entries, entry) == 0) entries.push_back(std::move(entry));
    }
  }
  if (entries.empty()) throw ValueError("the list of formats to compare is empty");
  return entries;
}

// The best of a few runs, as tokens a second, of feeding `ids` `step` at a time.
double speed_of(const Model& model, std::span<const Token> ids, std::size_t step,
                std::optional<Index> batch) {
  constexpr int kRuns = 3;
  double best = 0;
  for (int run = 0; run < kRuns; ++run) {
    Session session(model);
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t i = 0; i < ids.size(); i += step) {
      session.feed(ids.subspan(i, step), batch).to(Device());
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(ids.size()) / elapsed.count());
  }
  return best;
}

// Measures models against the one as stored, which reads the text only once.
class Judge {
 public:
  Judge(Model reference, std::span<const Window> windows, const CompareOptions& options)
      : reference_(std::move(reference)), windows_(windows), options_(&options) {
    for (const Window& window : windows) {
      states_.push_back(scored_states(reference_, window, options.batch));
      report(options.progress, {"Reading the text", std::ssize(states_), std::ssize(windows)});
    }
  }

  ComparedFormat measure(std::string name, const std::optional<Model>& candidate) const {
    const Model& model = candidate.value_or(reference_);
    const std::string task = "Evaluating " + name;
    Scorer scorer(model, reference_);
    for (Index i = 0; i < std::ssize(windows_); ++i) {
      const Window& window = windows_[i];
      scorer.add(window, candidate ? scored_states(model, window, options_->batch) : states_[i],
                 states_[i]);
      report(options_->progress, {task, i + 1, std::ssize(windows_)});
    }
    const std::span<const Token> prompt = windows_[0];
    const std::span<const Token> answer = prompt.first(std::min<std::size_t>(prompt.size(), 16));
    const ModelInfo& info = model.info();
    return {.format = std::move(name),
            .bytes = info.weight_bytes,
            .bits_per_weight =
                8 * static_cast<double>(info.weight_bytes) / static_cast<double>(info.parameters),
            .evaluation = scorer.result(),
            .prompt_tokens_per_second = speed_of(model, prompt, prompt.size(), options_->batch),
            .generate_tokens_per_second = speed_of(model, answer, 1, {})};
  }

 private:
  Model reference_;
  std::span<const Window> windows_;
  const CompareOptions* options_;
  std::vector<Tensor> states_;
};

// For each plan, its tensors that do the most harm.
std::vector<std::vector<QuantizedTensorInfo>> worst_tensors(const Outline& model,
                                                            std::span<const Plan> plans,
                                                            const HarmOptions& options,
                                                            const ProgressCallback& progress) {
  ByWeight<std::vector<WeightType>> types;
  for (const StoredWeight& weight : model.weights) {
    for (const Plan& plan : plans) types[&weight].push_back(plan.type_of(weight));
  }
  const ByWeight<std::vector<double>> harm = estimate_harm(model, types, options, progress);
  std::vector<std::vector<QuantizedTensorInfo>> result(plans.size());
  for (std::size_t i = 0; i < plans.size(); ++i) {
    for (const auto& [weight, by_plan] : harm) {
      if (by_plan[i] == 0) continue;
      result[i].emplace_back(plans[i].describe(*weight)).kl_divergence = by_plan[i];
    }
    std::ranges::sort(result[i], std::greater(), &QuantizedTensorInfo::kl_divergence);
    result[i].resize(std::min(result[i].size(), kWorstTensors));
  }
  return result;
}

// The first plans whose weights can be held at once.
std::span<Plan> those_that_fit(std::span<Plan> plans) {
  constexpr Index kMostBytes = 2'000'000'000;
  std::size_t count = 1;
  for (Index bytes = plans[0].bytes(); count < plans.size(); ++count) {
    bytes += plans[count].bytes();
    if (bytes > kMostBytes) break;
  }
  return plans.first(count);
}

void check_plot_name(const std::filesystem::path& path, bool overwrite) {
  if (to_lower(path.extension().string()) != ".svg") {
    throw ValueError(message(path.string(), ": expected the plot's name to end in .svg"));
  }
  if (!overwrite) check_vacant(path);
}

std::string stored_type(const Outline& model) {
  std::map<std::string, Index> sizes;
  for (const StoredWeight& weight : model.weights) {
    sizes[name_of(weight.type)] += element_count(weight.shape);
  }
  return std::ranges::max_element(sizes, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace

Comparison compare_formats(std::string_view source, const TextSource& text,
                           const CompareOptions& options) {
  const std::vector<std::string> entries = checked_entries(options.formats);
  const RoundingOptions& rounding = options.rounding;
  const ProgressCallback& progress = options.progress;
  std::vector<std::string> said;
  const NoticeCallback notice = [&](std::string_view line) {
    if (!options.on_notice || std::ranges::count(said, line) > 0) return;
    options.on_notice(said.emplace_back(line));
  };

  std::optional<AtomicFile> plot_file;
  if (options.plot) {
    check_plot_name(*options.plot, options.overwrite);
    plot_file.emplace(*options.plot);
  }

  if (options.adapter) check_adapter_settings(*options.adapter);
  Outline model(fetch_supported(source, progress), rounding.device);
  for (const std::string& entry : entries) {
    if (const std::optional<double> bits = as_bits(entry)) Plan::check_budget(model, *bits);
  }
  warn_if_quantized(model, notice);
  const std::string stored = stored_type(model);
  std::optional<Merge> merge;
  if (options.adapter) merge.emplace(model, *options.adapter);
  const std::vector<Window> windows =
      read_windows(model, text, options.context, options.max_tokens);
  const std::vector<Window> calibration = calibration_windows(model, rounding, notice);
  std::vector<Window> written;
  // What `entry` is calibrated on. A budget cannot do without.
  const auto windows_for = [&](const std::string& entry) -> std::span<const Window> {
    if (!calibration.empty() || !as_bits(entry)) return calibration;
    if (written.empty()) written = written_windows(model, rounding.seed, progress);
    return written;
  };

  std::vector<Plan> plans;
  for (const std::string& entry : entries) {
    if (const std::optional<double> bits = as_bits(entry)) {
      plans.emplace_back(model, *bits, windows_for(entry), rounding, progress);
    } else {
      plans.emplace_back(model, mix_for(entry, model, !why_not_gguf(model, entry), rounding.pure),
                         notice);
    }
  }
  const auto worst =
      worst_tensors(model, plans,
                    {first_windows(calibration, TrialWindows::kFittedTokens),
                     first_windows(windows, kBlamedTokens), rounding.search, rounding.seed},
                    progress);

  ModelOptions loading{.device = rounding.device, .adapter = options.adapter, .progress = progress};
  const Judge judge(Model::load(model.path.native(), loading), windows, options);
  Comparison result{std::string(source), !calibration.empty(), {judge.measure(stored, {})}};
  loading.adapter.reset();
  loading.activations = options.activations;
  loading.kv = options.kv;
  for (std::size_t i = 0, ready = 0; i < plans.size(); ++i) {
    if (i >= ready && !windows_for(entries[i]).empty()) {
      const std::span<Plan> next = std::span(plans).subspan(i);
      const std::span<Plan> group = calibration.empty() ? next.first(1) : those_that_fit(next);
      Plan::calibrate(group, windows_for(entries[i]), progress);
      ready = i + group.size();
    }
    const Model quantized = load_model(model.path, loading, [&](const StoredWeight& weight) {
      return plans[i].take(model.weight(weight.name()), rounding.search);
    });
    result.rows.push_back(
        judge.measure(entries[i] + (as_bits(entries[i]) ? " bits" : ""), quantized));
    // As written, without what packing adds.
    result.rows.back().bytes = plans[i].bytes();
    result.rows.back().bits_per_weight = plans[i].bits_per_weight();
    result.rows.back().worst_tensors = worst[i];
  }
  if (plot_file) {
    plot_file->write(result.svg());
    if (!options.overwrite) check_vacant(*options.plot);
    plot_file->commit();
  }
  return result;
}

}  // namespace nybble
