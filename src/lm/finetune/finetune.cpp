#include "nybble/finetune.h"

#include <chrono>
#include <cmath>

#include "core/ascii.h"
#include "core/progress.h"
#include "lm/finetune/digest.h"
#include "lm/finetune/run_folder.h"
#include "lm/finetune/together.h"
#include "lm/finetune/trainer.h"
#include "nybble/nybble.h"

namespace nybble {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

template <class Number>
void require_within(std::string_view name, Number value, double least, double most = 1e9) {
  if (const auto x = static_cast<double>(value); x >= least && x <= most) return;
  throw ValueError(message("finetune: ", name, " is ", value, "; expected ", least,
                           most < 1e9 ? message(" to ", most) : " or more"));
}

void check_options(const FinetuneOptions& options) {
  require_within("rank", options.rank, 1, 4096);
  require_within("alpha", options.alpha.value_or(1), 0);
  if (options.alpha == 0) throw ValueError("finetune: alpha is 0, so nothing would be learned");
  require_within("steps", options.steps.value_or(1), 1);
  require_within("examples", options.examples, 1, 1 << 16);
  require_within("batch", options.batch, 1);
  require_within("the learning rate", options.lr, 0, 1e38);
  require_within("warmup", options.warmup, 0);
  require_within("weight_decay", options.weight_decay, 0);
  require_within("clip", options.clip, 0);
  require_within("validation", options.validation, 0, 0.5);
  require_within("save_every", options.save_every, 1);
  require_within("activation_memory", options.activation_memory, 0);
  const std::string schedule = to_lower(options.schedule);
  if (schedule != "constant" && schedule != "linear" && schedule != "cosine") {
    throw ValueError(message("finetune: schedule is '", options.schedule,
                             "'; expected constant, linear or cosine"));
  }
  if (options.resume && options.overwrite) {
    throw ValueError("finetune: cannot both resume and start again");
  }
  if (options.adapter) check_adapter_settings(*options.adapter);
}

Adapter first_adapter(const Model::Impl& base, const FinetuneOptions& options,
                      const NoticeCallback& notice) {
  if (!options.adapter) return new_adapter(base, options);
  if (options.rank != FinetuneOptions().rank || options.alpha || !options.targets.empty()) {
    notice("Warning: the adapter to start from keeps its own rank, alpha and targets");
  }
  return read_adapter(*options.adapter, {*base.network, base.device});
}

class Run {
 public:
  Run(const Model& model, Adapter adapter, Examples examples, const FinetuneOptions& options)
      : held_(model),
        model_(&impl_of(model)),
        options_(&options),
        adapter_(std::move(adapter)),
        data_(std::move(examples.all), options.validation, options.seed),
        steps_(options.steps.value_or(ceil_div(data_.size(), options.examples))),
        trainer_(*model_, adapter_, options, steps_) {
    result_.parameters = trainer_.parameter_count();
    result_.examples = data_.size();
    result_.long_examples = examples.long_count;
  }

  Finetuning finish(RunFolder& folder, std::string_view base_name, const NoticeCallback& notice) {
    prepare(folder, notice);
    const auto save = [&] {
      // A step with a finite loss can still ruin the adapter, which must not replace a good one.
      if (!is_validated()) trainer_.measure(data_.for_step(taken(), 1), [] {});
      together([&] {
        folder.write_checkpoint(trainer_.state(), settings_, result_);
        folder.write_results(adapter_, base(), base_name, result_);
      });
      saved_ = taken();
    };
    try {
      train(save);
    } catch (const Trainer::Diverged&) {
      throw ValueError(message("the loss is not finite after ", taken(),
                               " steps; try a lower learning rate. ",
                               saved_ > 0 ? message("The checkpoint of step ", saved_, " is kept")
                                          : "Nothing was saved"));
    }
    return result_;
  }

 private:
  Index taken() const { return std::ssize(result_.losses); }
  bool is_validated() const {
    return !result_.validation_steps.empty() && result_.validation_steps.back() == taken();
  }
  AdapterBase base() const { return {*model_->network, model_->device}; }

  // All that decides the course of a run. With a constant rate, a run can be made longer.
  Json settings() const {
    const FinetuneOptions& o = *options_;
    const std::string schedule = to_lower(o.schedule);
    const char* activations = o.activations == Activations::kInt8 ? "int8" : "float";
    return {{"model", digest_of(*model_)},
            {"activations", o.activations ? activations : "default"},
            {"data", data_.digest()},
            {"rank", adapter_.changes.begin()->second.a.shape(0)},
            {"alpha", adapter_.alpha},
            {"examples", o.examples},
            {"batch", o.batch},
            {"learning rate", o.lr},
            {"schedule", schedule},
            {"steps", schedule == "constant" ? Json() : Json(steps_)},
            {"warmup", o.warmup},
            {"weight decay", o.weight_decay},
            {"clip", o.clip},
            {"seed", o.seed},
            {"validation", o.validation},
            {"first adapter", digest_of(adapter_)}};
  }

  void prepare(RunFolder& folder, const NoticeCallback& notice) {
    settings_ = settings();
    const Tensor own =
        tensor({static_cast<Index>(std::hash<std::string>()(message(settings_, steps_)))});
    if (!all(distributed::all_gather(own) == own).item<bool>()) {
      throw ValueError("finetune: the ranks differ in their model, their data or their options");
    }
    together([&] { folder.claim(); });
    if (options_->resume) {
      if (std::optional<TensorMap> state = folder.read_checkpoint(settings_, result_)) {
        trainer_.load_state(std::move(*state));
      }
      saved_ = taken();
      if (taken() > steps_) {
        throw ValueError(
            message("finetune: steps is ", steps_, ", but the run has taken ", taken()));
      }
      notice(taken() > 0 ? message("Going on after step ", taken())
                         : "There is no checkpoint yet, so training starts from the beginning");
    }
    const Index groups =
        std::ssize(groups_of(data_.for_step(0, options_->examples), options_->batch));
    if (groups < distributed::size()) {
      notice(message("A step has work for only ", groups, " of the ", distributed::size(),
                     " ranks. Raise --examples, or lower --batch"));
    }
  }

  void train(FunctionRef<void()> save) {
    const auto poll = [&] { report(options_->progress, {"Training", taken(), steps_}); };
    try {
      if (taken() % options_->save_every == 0) validate(poll);
      while (taken() < steps_) {
        take_step(poll);
        const bool is_due = taken() % options_->save_every == 0 || taken() == steps_;
        if (is_due) validate(poll);
        if (is_due && taken() < steps_) save();
        tell_of_step();
      }
    } catch (const Trainer::Diverged&) {
      throw;
    } catch (...) {
      if (taken() > saved_ && !is_torn_) save();
      throw;
    }
    validate(poll);
    save();
    if (options_->progress) options_->progress({"Training", steps_, steps_});
  }

  // Runs what changes the contents of a checkpoint. After a failure there, none may be written.
  void advance(FunctionRef<void()> change) {
    is_torn_ = true;
    together(change);
    is_torn_ = false;
  }

  void take_step(FunctionRef<void()> poll) {
    const Group examples = data_.for_step(taken(), options_->examples);
    const Clock::time_point start = Clock::now();
    const double loss = trainer_.differentiate(examples, poll);
    advance([&] {
      trainer_.update();
      result_.losses.push_back(loss);
    });
    seconds_ += std::chrono::duration<double>(Clock::now() - start).count();
    for (const Example* example : examples) tokens_ += std::ssize(example->tokens);
    result_.tokens_per_second = static_cast<double>(tokens_) / seconds_;
  }

  void validate(FunctionRef<void()> poll) {
    if (data_.held_out().empty() || is_validated()) return;
    const double loss = trainer_.measure(data_.held_out(), poll);
    advance([&] {
      result_.validation_losses.push_back(loss);
      result_.validation_steps.push_back(taken());
    });
  }

  void tell_of_step() const {
    TrainingStep step{taken(), steps_, result_.losses.back()};
    if (is_validated()) step.validation_loss = result_.validation_losses.back();
    together([&] {
      if (options_->on_step) options_->on_step(step);
    });
  }

  Model held_;
  const Model::Impl* model_;
  const FinetuneOptions* options_;
  Adapter adapter_;
  Dataset data_;
  Index steps_;
  Trainer trainer_;
  Json settings_;
  Finetuning result_;
  Index saved_ = 0;
  bool is_torn_ = false;
  Index tokens_ = 0;
  double seconds_ = 0;
};

}  // namespace

Finetuning finetune(std::string_view source, const fs::path& data, const fs::path& output,
                    const FinetuneOptions& options) {
  std::vector<std::string> notices;
  const NoticeCallback notice = [&](std::string_view line) {
    notices.emplace_back(line);
    if (options.on_notice) options.on_notice(line);
  };
  std::optional<RunFolder> folder;
  std::optional<Run> run;
  together([&] {
    check_options(options);
    folder.emplace(output, options);
    const std::optional<std::vector<Record>> records = read_records(data);
    const Model model = Model::load(source, {.format = options.format,
                                             .activations = options.activations,
                                             .device = options.device,
                                             .progress = options.progress});
    std::ranges::for_each(model.info().notices, notice);
    Adapter adapter = first_adapter(impl_of(model), options, notice);
    run.emplace(model, std::move(adapter), make_examples(data, records, model, options, notice),
                options);
  });
  Finetuning result = run->finish(*folder, source, notice);
  result.notices = std::move(notices);
  return result;
}

}  // namespace nybble
