// Measuring and quantizing language models.

#include "binder.h"
#include "callbacks.h"
#include "nybble/quantize_model.h"
#include "text_source.h"

namespace nybble::python {

NYBBLE_TYPE_NAME(Evaluation, "nybble._records.Evaluation");
NYBBLE_TYPE_NAME(Model, "nybble._core.Model | nybble._typing.PathLike");
NYBBLE_TYPE_NAME(QuantizedModelInfo, "nybble._records.QuantizedModelInfo");
NYBBLE_TYPE_NAME(Comparison, "nybble._records.Comparison");
struct FormatList {};
NYBBLE_TYPE_NAME(FormatList, "str | collections.abc.Sequence[str | float]");

namespace {

using Path = std::filesystem::path;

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

RoundingOptions rounding_options(Call& call, const Py<Maybe<TextSource>>& calibrate,
                                 const Py<Index>& calibration_tokens, const Py<bool>& search,
                                 const Py<bool>& pure, const Py<Device>& device,
                                 const Py<Seed>& seed) {
  RoundingOptions options{.calibration_tokens = call(calibration_tokens),
                          .search = call(search),
                          .pure = call(pure),
                          .device = call(device),
                          .seed = call(seed).value};
  if (!calibrate.object.is_none()) options.calibrate = text_source(call, calibrate.object);
  return options;
}

nb::list to_records(const std::vector<QuantizedTensorInfo>& tensors) {
  nb::list records;
  for (const QuantizedTensorInfo& tensor : tensors) {
    records.append(from_package("_records", "QuantizedTensorInfo")(
        lenient_text(tensor.name), to_tuple(tensor.shape), tensor.format, tensor.bytes,
        tensor.kl_divergence ? nb::cast(*tensor.kl_divergence) : nb::none()));
  }
  return records;
}

Py<QuantizedModelInfo> run_quantize(const Py<Path>& source, const Py<Path>& output,
                                    const Py<Maybe<std::string>>& format,
                                    const Py<Maybe<double>>& bits,
                                    const Py<Maybe<TextSource>>& calibrate,
                                    const Py<Index>& calibration_tokens, const Py<bool>& search,
                                    const Py<bool>& pure, const Py<Maybe<Path>>& adapter,
                                    const Py<bool>& overwrite, const Py<Device>& device,
                                    const Py<Seed>& seed, const Py<ProgressCallback>& progress) {
  Call call("quantize_model");
  const Path from = call(source);
  const Path to = call(output);
  const QuantizeModelOptions options{
      .format = call(format),
      .bits = call(bits),
      .rounding = rounding_options(call, calibrate, calibration_tokens, search, pure, device, seed),
      .adapter = call(adapter),
      .overwrite = call(overwrite),
      .on_notice = warn_of,
      .progress = listener(call, progress)};
  const QuantizedModelInfo result =
      call.run_long([&] { return quantize_model(from.native(), to, options); });
  return {from_package("_records", "QuantizedModelInfo")(
      result.bytes, result.bits_per_weight, to_records(result.tensors), to_python(result.notices),
      result.adapter_survival)};
}

std::vector<std::string> format_list(Call& call, nb::handle given) {
  if (given.is_none()) return {};
  if (nb::isinstance<nb::str>(given)) return {call.parse<std::string>(given)};
  if (!is_list(given)) call.reject(given, "a list of formats and budgets of bits");
  std::vector<std::string> entries;
  for (const nb::handle entry : nb::tuple(given)) {
    entries.push_back(call.parse<std::string>(nb::str(entry)));
  }
  if (entries.empty()) throw ValueError("the list of formats to compare is empty");
  return entries;
}

Py<Comparison> run_compare(const Py<Path>& source, const Py<TextSource>& text,
                           const Py<Maybe<FormatList>>& formats, const Py<Maybe<Path>>& plot,
                           const Py<bool>& overwrite, const Py<Maybe<TextSource>>& calibrate,
                           const Py<Index>& calibration_tokens, const Py<bool>& search,
                           const Py<bool>& pure, const Py<Maybe<Index>>& context,
                           const Py<Index>& max_tokens, const Py<Maybe<Index>>& batch,
                           const Py<Maybe<Activations>>& activations, const Py<DType>& kv,
                           const Py<Maybe<Path>>& adapter, const Py<Device>& device,
                           const Py<Seed>& seed, const Py<ProgressCallback>& progress) {
  Call call("compare_formats");
  const Path from = call(source);
  const TextSource measured = text_source(call, text.object);
  const CompareOptions options{
      .formats = format_list(call, formats.object),
      .rounding = rounding_options(call, calibrate, calibration_tokens, search, pure, device, seed),
      .context = call(context),
      .max_tokens = call(max_tokens),
      .batch = call(batch),
      .activations = call(activations),
      .kv = call(kv),
      .adapter = call(adapter),
      .plot = call(plot),
      .overwrite = call(overwrite),
      .on_notice = warn_of,
      .progress = listener(call, progress)};
  const Comparison result =
      call.run_long([&] { return compare_formats(from.native(), measured, options); });
  nb::list rows;
  for (const ComparedFormat& row : result.rows) {
    rows.append(from_package("_records", "ComparedFormat")(
        row.format, row.bytes, row.bits_per_weight, to_record(row.evaluation),
        row.prompt_tokens_per_second, row.generate_tokens_per_second,
        to_records(row.worst_tensors)));
  }
  return {from_package("_records", "Comparison")(lenient_text(result.model), result.is_calibrated,
                                                 rows, result.svg())};
}

}  // namespace

void bind_measures(Binder& bind) {
  bind.module.def(
      "evaluate", run_evaluate,
      "Perplexity on a text, and with `against` how near the model comes to that one.\n\nA model "
      "is a `Model`, or what `Model.load` takes. `text` is a file, or the text itself: a str that "
      "has a line break or more than 255 bytes, and names no file. It is cut into windows of "
      "`context` tokens (512), and the second half of each is scored.",
      "model"_a, "text"_a, unset("against"), nb::kw_only(), unset("context"), unset("max_tokens"),
      unset("batch"), unset("progress"));

  const auto tokens = "calibration_tokens"_a = RoundingOptions().calibration_tokens;
  bind.module.def(
      "quantize_model", run_quantize,
      "Writes a model in `format`, or within `bits` a weight, to a .gguf file or a folder.\n\n"
      "`calibrate` is a text like what the model will read, as `evaluate` takes one. Without "
      "`search`, scales follow each format's own rule. `pure` gives no matrix extra bits.",
      "source"_a, "output"_a, unset("format"), nb::kw_only(), unset("bits"), unset("calibrate"),
      tokens, "search"_a = true, "pure"_a = false, unset("adapter"), "overwrite"_a = false,
      "device"_a = "cpu", "seed"_a = 0, unset("progress"));
  bind.module.def("compare_formats", run_compare,
                  "Measures on `text` what `quantize_model` would write in each of `formats`.\n\n"
                  "A number among them is a budget of bits. `plot` names an .svg file to write.",
                  "source"_a, "text"_a, unset("formats"), nb::kw_only(), unset("plot"),
                  "overwrite"_a = false, unset("calibrate"), tokens, "search"_a = true,
                  "pure"_a = false, unset("context"), "max_tokens"_a = CompareOptions().max_tokens,
                  unset("batch"), unset("activations"), "kv"_a = "f16", unset("adapter"),
                  "device"_a = "cpu", "seed"_a = 0, unset("progress"));
}

}  // namespace nybble::python
