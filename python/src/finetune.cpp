// Fine-tuning language models.

#include "nybble/finetune.h"

#include "binder.h"
#include "callbacks.h"

namespace nybble::python {

using StepCallback = std::function<void(const TrainingStep&)>;
NYBBLE_TYPE_NAME(StepCallback, "collections.abc.Callable[[nybble._records.TrainingStep], object]");
NYBBLE_TYPE_NAME(Finetuning, "nybble._records.Finetuning");

namespace {

using Path = std::filesystem::path;

StepCallback step_listener(const Call& call, nb::handle function) {
  if (function.is_none()) return {};
  if (PyCallable_Check(function.ptr()) == 0) call.reject(function, "a function or None");
  return [function](const TrainingStep& step) {
    const HoldGil gil;
    function(from_package("_records", "TrainingStep")(step.step, step.steps, step.loss,
                                                      step.validation_loss));
  };
}

Py<Finetuning> run_finetune(
    const Py<Path>& source, const Py<Path>& data, const Py<Path>& output,
    const Py<Maybe<std::string>>& format, const Py<Maybe<Activations>>& activations,
    const Py<Device>& device, const Py<Maybe<Path>>& adapter, const Py<Index>& rank,
    const Py<Maybe<double>>& alpha, const Py<Maybe<std::vector<std::string>>>& targets,
    const Py<Maybe<Index>>& steps, const Py<Index>& examples, const Py<Maybe<Index>>& context,
    const Py<Index>& batch, const Py<bool>& raw, const Py<double>& lr,
    const Py<std::string>& schedule, const Py<Index>& warmup, const Py<double>& weight_decay,
    const Py<double>& clip, const Py<Seed>& seed, const Py<double>& validation,
    const Py<Index>& save_every, const Py<Index>& activation_memory, const Py<bool>& resume,
    const Py<bool>& overwrite, const Py<StepCallback>& on_step,
    const Py<ProgressCallback>& progress) {
  Call call("finetune");
  const Path paths[] = {call(source), call(data), call(output)};
  const FinetuneOptions options{.format = call(format),
                                .activations = call(activations),
                                .device = call(device),
                                .adapter = call(adapter),
                                .rank = call(rank),
                                .alpha = call(alpha),
                                .targets = call(targets).value_or(std::vector<std::string>()),
                                .steps = call(steps),
                                .examples = call(examples),
                                .context = call(context),
                                .batch = call(batch),
                                .raw = call(raw),
                                .lr = call(lr),
                                .schedule = call(schedule),
                                .warmup = call(warmup),
                                .weight_decay = call(weight_decay),
                                .clip = call(clip),
                                .seed = call(seed).value,
                                .validation = call(validation),
                                .save_every = call(save_every),
                                .activation_memory = call(activation_memory),
                                .resume = call(resume),
                                .overwrite = call(overwrite),
                                .on_step = step_listener(call, on_step.object),
                                .on_notice = warn_of,
                                .progress = listener(call, progress)};
  if (options.targets.empty() && !targets.object.is_none()) {
    throw ValueError("finetune: the list of targets is empty; None gives the default");
  }
  const Finetuning result =
      call.run_long([&] { return finetune(paths[0].native(), paths[1], paths[2], options); });
  return {from_package("_records", "Finetuning")(
      result.losses, result.validation_losses, result.validation_steps, result.tokens_per_second,
      result.parameters, result.examples, result.long_examples, to_python(result.notices))};
}

}  // namespace

void bind_finetune(Binder& bind) {
  const FinetuneOptions usual;
  bind.module.def(
      "finetune", run_finetune,
      "Trains a LoRA adapter on the frozen model `source`, into the folder `output`.\n\n"
      "`data` is a file of plain text or JSON Lines. The keywords are the options of `nybble "
      "finetune`, with `overwrite` for --force. Ctrl-C saves a checkpoint first.",
      "source"_a, "data"_a, "output"_a, nb::kw_only(), unset("format"), unset("activations"),
      "device"_a = "cpu", unset("adapter"), "rank"_a = usual.rank, unset("alpha"), unset("targets"),
      unset("steps"), "examples"_a = usual.examples, unset("context"), "batch"_a = usual.batch,
      "raw"_a = false, "lr"_a = usual.lr, "schedule"_a = usual.schedule, "warmup"_a = usual.warmup,
      "weight_decay"_a = usual.weight_decay, "clip"_a = usual.clip, "seed"_a = usual.seed,
      "validation"_a = usual.validation, "save_every"_a = usual.save_every,
      "activation_memory"_a = usual.activation_memory, "resume"_a = false, "overwrite"_a = false,
      unset("on_step"), unset("progress"));
}

}  // namespace nybble::python
