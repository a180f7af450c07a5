// Language models.

#include <nanobind/stl/filesystem.h>

#include "binder.h"
#include "callbacks.h"
#include "exclusive.h"
#include "nybble/hub.h"
#include "nybble/model.h"

namespace nybble::python {

struct Prompt;
NYBBLE_TYPE_NAME(Prompt, "str | collections.abc.Sequence[collections.abc.Mapping[str, str]]");
NYBBLE_TYPE_NAME(TokenCallback, "collections.abc.Callable[[str], object]");
NYBBLE_TYPE_NAME(ModelInfo, "nybble._records.ModelInfo");
NYBBLE_TYPE_NAME(Generation, "nybble._records.Generation");

namespace {

using Ids = std::vector<Token>;
using Path = std::filesystem::path;
using OwnSession = Exclusive<Session>;

Model load_model(const Py<Path>& source, const Py<Maybe<std::string>>& format,
                 const Py<Maybe<Activations>>& activations, const Py<Device>& device,
                 const Py<DType>& kv, const Py<ProgressCallback>& progress) {
  Call call("Model.load");
  const Path path = call(source);
  const ModelOptions options{call(format), call(activations), call(device), call(kv),
                             listener(call, progress)};
  return call.run_long([&] { return Model::load(path.native(), options); });
}

Py<ModelInfo> describe(const Model& model) {
  const ModelInfo& info = model.info();
  nb::list notices;
  for (const std::string& notice : info.notices) notices.append(lenient_text(notice));
  return {from_package("_records", "ModelInfo")(info.architecture, info.context_length,
                                                info.vocabulary_size, info.parameters,
                                                info.weight_bytes, notices)};
}

Tensor logits(const Model& model, const Py<Ids>& ids, const Py<Maybe<Index>>& batch,
              const Py<ProgressCallback>& progress) {
  Call call("logits");
  const Ids tokens = call(ids);
  const Maybe<Index> size = call(batch);
  const ProgressCallback report = listener(call, progress);
  return call.run_long([&] { return model.logits(tokens, size, report); });
}

Tensor feed(OwnSession& self, const Py<Ids>& ids, const Py<Maybe<Index>>& batch,
            const Py<ProgressCallback>& progress) {
  Call call("feed");
  const Ids tokens = call(ids);
  const Maybe<Index> size = call(batch);
  const ProgressCallback report = listener(call, progress);
  const auto session = self.claim(call);
  return call.run_long([&] { return session->feed(tokens, size, report); });
}

Py<Generation> generate(OwnSession& self, const Py<Prompt>& prompt,
                        const Py<TokenCallback>& on_token, const Py<bool>& raw,
                        const Py<Index>& max_tokens, const Py<double>& temperature,
                        const Py<Index>& top_k, const Py<double>& top_p,
                        const Py<Maybe<Seed>>& seed, const Py<Maybe<Index>>& batch,
                        const Py<ProgressCallback>& progress) {
  Call call("generate");
  GenerateOptions options{.raw = call(raw),
                          .max_tokens = call(max_tokens),
                          .temperature = call(temperature),
                          .top_k = call(top_k),
                          .top_p = call(top_p),
                          .batch = call(batch),
                          .progress = listener(call, progress)};
  if (const Maybe<Seed> given = call(seed)) options.seed = given->value;
  const TokenCallback emit = listener(call, on_token);

  const auto answer = [&](const auto& request) {
    const auto session = self.claim(call);
    return call.run_long([&] { return session->generate(request, emit, options); });
  };
  const Generation result = is_list(prompt.object)
                                ? answer(call.parse<std::vector<Message>>(prompt.object))
                                : answer(call.parse<std::string>(prompt.object));
  return {from_package("_records", "Generation")(
      result.text, result.tokens, result.prompt_tokens, name(result.stop_reason),
      result.prompt_tokens_per_second, result.generate_tokens_per_second)};
}

}  // namespace

void bind_models(Binder& bind) {
  const auto batch = "batch"_a = nb::none();
  const auto progress = "progress"_a = nb::none();
  const GenerateOptions defaults;

  bind.function("model_formats", model_formats, "The names that `Model.load` takes as its format.");
  bind.module.def(
      "fetch_model",
      [](const Py<Path>& source, const Py<ProgressCallback>& on_progress) {
        Call call("fetch_model");
        const Path path = call(source);
        const ProgressCallback report = listener(call, on_progress);
        return call.run_long([&] { return fetch_model(path.native(), report); });
      },
      "The local path of a model. A Hugging Face name is downloaded, unless the cache has it.",
      "source"_a, progress);

  nb::class_<Model>(bind.module, "Model",
                    "A language model's weights. Immutable, so threads may share one.",
                    nb::is_final())
      .def_static("load", load_model,
                  "Opens a Hugging Face folder, a hub name or a GGUF file.\n\nWithout `format` the "
                  "weights stay as stored. `activations` are int8 by default for quantized "
                  "weights. `kv` is the dtype of the KV cache.",
                  "source"_a, "format"_a = nb::none(), "activations"_a = nb::none(),
                  "device"_a = "cpu", nb::kw_only(), "kv"_a = "f16", progress)
      .def_prop_ro("info", describe, "The architecture and its sizes.")
      .def_prop_ro(
          "tokenizer", [](const Model& self) { return self.tokenizer(); },
          "The tokenizer that came with the model.")
      .def("logits", logits,
           "The float32 logits [len(ids), vocabulary] that follow each prefix of `ids`.\n\n`batch` "
           "is the number of tokens in a forward pass, and on the CPU changes no bit. The "
           "result is on the CPU, whatever the model's device.",
           "ids"_a, batch, progress);

  nb::class_<OwnSession>(
      bind.module, "Session",
      "One sequence being run through a model, with its KV cache. For one thread at a time.",
      nb::is_final())
      .def(
          "__init__",
          [](OwnSession* self, const Model& model) { new (self) OwnSession(Session(model)); },
          "model"_a)
      .def("generate", generate,
           "Answers a prompt or a list of messages; with `raw`, continues the text as it "
           "is.\n\n`on_token` receives the text as it grows, and stops generation by returning "
           "False. Temperature 0 always takes the likeliest token.",
           "prompt"_a, "on_token"_a = nb::none(), nb::kw_only(), "raw"_a = defaults.raw,
           "max_tokens"_a = defaults.max_tokens, "temperature"_a = defaults.temperature,
           "top_k"_a = defaults.top_k, "top_p"_a = defaults.top_p, "seed"_a = nb::none(), batch,
           progress)
      .def("feed", feed, "Appends `ids` to the sequence, and returns the logits of the next token.",
           "ids"_a, batch, progress)
      .def_prop_ro(
          "tokens", [](OwnSession& self) { return self.claim(Call("tokens"))->tokens(); },
          "The sequence so far.")
      .def(
          "truncate",
          [](OwnSession& self, const Py<Index>& size) {
            Call call("truncate");
            self.claim(call)->truncate(call(size));
          },
          "Forgets all but the first `size` tokens.", "size"_a);
}

}  // namespace nybble::python
