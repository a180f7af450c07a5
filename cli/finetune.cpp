#if __has_include(<malloc.h>)
#include <malloc.h>
#endif

#include <algorithm>
#include <chrono>
#include <iostream>
#include <thread>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "interrupt.h"
#include "measures.h"
#include "nybble/distributed.h"
#include "options.h"
#include "output.h"
#include "progress_bar.h"
#include "table.h"
#include "text.h"

namespace nybble::cli {
namespace {

using Clock = std::chrono::steady_clock;

std::string duration_text(double seconds) {
  if (seconds < 90) return fixed(seconds, 0) + " s";
  return seconds < 90 * 60 ? fixed(seconds / 60, 0) + " min" : fixed(seconds / 3600, 1) + " h";
}

// Only rank 0 speaks.
class Display {
 public:
  void attach(FinetuneOptions& options) {
    options.progress = [this](Progress progress) {
      if (progress.task == "Training" && !label_.empty()) progress.task = label_;
      if (is_shown_) bar_.update(progress);
      return !interrupted();
    };
    if (!is_shown_) return;
    options.on_notice = [this](std::string_view notice) { bar_.notify(notice); };
    options.on_step = [this](const TrainingStep& step) { note(step); };
  }

  bool is_shown() const { return is_shown_; }
  void erase() { bar_.erase(); }

 private:
  void note(const TrainingStep& step) {
    label_ = "Loss " + fixed(step.loss, 3);
    if (first_step_ == 0) {
      first_step_ = step.step;
      start_ = Clock::now();
    } else {
      const double each = std::chrono::duration<double>(Clock::now() - start_).count() /
                          static_cast<double>(step.step - first_step_);
      label_ += ", " + duration_text(each * static_cast<double>(step.steps - step.step)) + " left";
    }
    if (step.validation_loss && step.step < step.steps) {
      bar_.notify("Step " + std::to_string(step.step) + ": held-out loss " +
                  fixed(*step.validation_loss, 4));
    }
  }

  bool is_shown_ = distributed::rank() == 0;
  ProgressBar bar_;
  std::string label_;
  std::int64_t first_step_ = 0;
  Clock::time_point start_;
};

// Each step needs the memory that the last one freed, and fresh pages are slow.
void keep_freed_memory() {
#ifdef M_TRIM_THRESHOLD
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
#endif
}

FinetuneOptions resolve(const ModelArguments& model_arguments, const FinetuneArguments& arguments) {
  if (arguments.options.resume && arguments.options.overwrite) {
    throw UsageError("--resume goes on and --force starts again; give only one");
  }
  const ModelOptions model = model_options(model_arguments);
  if (model_arguments.threads == 0 && distributed::local_size() > 1) {
    const auto share = std::thread::hardware_concurrency() / distributed::local_size();
    set_threads(std::clamp(static_cast<int>(share), 1, threads()));
  }
  FinetuneOptions options = arguments.options;
  options.format = model.format;
  options.activations = model.activations;
  options.device = model.device;
  options.adapter = model.adapter;
  options.seed = model_arguments.seed.value_or(options.seed);
  if (arguments.targets) options.targets = comma_separated(*arguments.targets);
  return options;
}

void print_text(const Finetuning& result, const std::string& output) {
  const auto course = [](const std::vector<double>& losses) {
    return fixed(losses.front(), 4) + " at first, " + fixed(losses.back(), 4) + " at last";
  };
  Table rows{{"steps", std::to_string(result.losses.size()) + ", on " +
                           std::to_string(result.examples) + " examples"},
             {"loss", course(result.losses)}};
  if (!result.validation_losses.empty())
    rows.push_back({"held out", course(result.validation_losses)});
  rows.push_back({"speed", fixed(result.tokens_per_second, 0) + " tokens a second, in " +
                               megabytes(static_cast<double>(peak_rss_bytes()))});
  rows.push_back({"adapter", displayable(output) + ", with " + std::to_string(result.parameters) +
                                 " parameters"});
  rows.push_back({"plot", displayable((std::filesystem::path(output) / "loss.svg").string())});
  print_table(rows, 2);
}

}  // namespace

void finetune(const ModelArguments& model_arguments, const FinetuneArguments& arguments,
              bool json) {
  FinetuneOptions options = resolve(model_arguments, arguments);
  keep_freed_memory();
  Display display;
  display.attach(options);
  const StopGuard guard;
  Finetuning result;
  try {
    result = nybble::finetune(model_arguments.source, arguments.data, arguments.output, options);
  } catch (const Cancelled& error) {
    if (!interrupted()) throw IoError(error.what());
    throw Cancelled("stopped. The same command with --resume goes on from here");
  }
  display.erase();
  if (!display.is_shown()) return;
  if (!json) {
    print_text(result, arguments.output);
    return;
  }
  print_json({{"losses", result.losses},
              {"validation_losses", result.validation_losses},
              {"validation_steps", result.validation_steps},
              {"tokens_per_second", result.tokens_per_second},
              {"peak_rss_bytes", peak_rss_bytes()},
              {"parameters", result.parameters},
              {"examples", result.examples},
              {"long_examples", result.long_examples},
              {"ranks", distributed::size()},
              {"notices", result.notices}});
}

}  // namespace nybble::cli
