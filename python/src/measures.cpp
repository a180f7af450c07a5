// Measuring language models.

#include "binder.h"
#include "callbacks.h"
#include "nybble/evaluate.h"
#include "text_source.h"

namespace nybble::python {

NYBBLE_TYPE_NAME(Evaluation, "nybble._records.Evaluation");
NYBBLE_TYPE_NAME(Model, "nybble._core.Model | nybble._typing.PathLike");

namespace {

Model model_of(Call& call, nb::handle given, const ProgressCallback& progress) {
  if (nb::isinstance<Model>(given) && nb::inst_ready(given)) return nb::cast<Model>(given);
  const auto source = call.parse<std::filesystem::path>(given);
  return call.run_long([&] { return Model::load(source.native(), {.progress = progress}); });
}

nb::object to_record(const Evaluation& result) {
  nb::list fields(nb::make_tuple(result.perplexity, result.perplexity_error, result.tokens,
                                 result.windows, result.context));
  if (const std::optional<Agreement>& agreement = result.agreement) {
    fields.extend(nb::make_tuple(agreement->kl_divergence, agreement->kl_divergence_error,
                                 agreement->top1_agreement, agreement->reference_perplexity));
  }
  return from_package("_records", "Evaluation")(*fields);
}

Py<Evaluation> run_evaluate(const Py<Model>& model, const Py<TextSource>& text,
                            const Py<Maybe<Model>>& against, const Py<Maybe<Index>>& context,
                            const Py<Maybe<Index>>& max_tokens, const Py<Maybe<Index>>& batch,
                            const Py<ProgressCallback>& progress) {
  Call call("evaluate");
  const TextSource source = text_source(call, text.object);
  EvaluateOptions options{.context = call(context),
                          .max_tokens = call(max_tokens),
                          .batch = call(batch),
                          .progress = listener(call, progress)};
  const Model measured = model_of(call, model.object, options.progress);
  if (!against.object.is_none()) options.against = model_of(call, against.object, options.progress);
  return {to_record(call.run_long([&] { return evaluate(measured, source, options); }))};
}

}  // namespace

void bind_measures(Binder& bind) {
  const auto unset = [](const char* name) { return nb::arg(name) = nb::none(); };
  bind.module.def(
      "evaluate", run_evaluate,
      "Perplexity on a text, and with `against` how near the model comes to that one.\n\nA model "
      "is a `Model`, or what `Model.load` takes. `text` is a file, or a str of the text itself. It "
      "is cut into windows of `context` tokens (512), and the second half of each is scored.",
      "model"_a, "text"_a, unset("against"), nb::kw_only(), unset("context"), unset("max_tokens"),
      unset("batch"), unset("progress"));
}

}  // namespace nybble::python
