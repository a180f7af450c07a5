// Language models.

#include <nanobind/stl/filesystem.h>

#include "binder.h"
#include "callbacks.h"
#include "exclusive.h"
#include "nybble/chat.h"
#include "nybble/hub.h"
#include "nybble/model.h"

namespace nybble::python {

struct Prompt;
NYBBLE_TYPE_NAME(Prompt, "str | collections.abc.Sequence[collections.abc.Mapping[str, str]]");
struct Stops {};
NYBBLE_TYPE_NAME(Stops, "str | collections.abc.Sequence[str]");
struct Messages;
NYBBLE_TYPE_NAME(Messages, "list[dict[str, str]]");
NYBBLE_TYPE_NAME(TokenCallback, "collections.abc.Callable[[str], object]");
NYBBLE_TYPE_NAME(ModelInfo, "nybble._records.ModelInfo");
NYBBLE_TYPE_NAME(Generation, "nybble._records.Generation");

namespace {

using Ids = std::vector<Token>;
using Path = std::filesystem::path;
using OwnSession = Exclusive<Session>;
using OwnChat = Exclusive<Chat>;

Model load_model(const Py<Path>& source, const Py<Maybe<std::string>>& format,
                 const Py<Maybe<Activations>>& activations, const Py<Device>& device,
                 const Py<Maybe<Path>>& adapter, const Py<DType>& kv,
                 const Py<ProgressCallback>& progress) {
  Call call("Model.load");
  const Path path = call(source);
  const ModelOptions options{.format = call(format),
                             .activations = call(activations),
                             .device = call(device),
                             .adapter = call(adapter),
                             .kv = call(kv),
                             .progress = listener(call, progress)};
  return call.run_long([&] { return Model::load(path.native(), options); });
}

Py<ModelInfo> describe(const Model& model) {
  const ModelInfo& info = model.info();
  return {from_package("_records", "ModelInfo")(info.architecture, info.context_length,
                                                info.vocabulary_size, info.parameters,
                                                info.weight_bytes, to_python(info.notices))};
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

// The keywords that `generate` and `Chat` share, in the order of `with_sampling_keywords`.
GenerateOptions sampling_options(Call& call, const Py<Index>& max_tokens,
                                 const Py<double>& temperature, const Py<Index>& top_k,
                                 const Py<double>& top_p, const Py<double>& min_p,
                                 const Py<double>& repeat_penalty, const Py<Index>& repeat_window,
                                 const Py<Maybe<Stops>>& stop, const Py<Maybe<std::string>>& system,
                                 const Py<Maybe<Variables>>& variables,
                                 const Py<bool>& parse_special, const Py<Maybe<Seed>>& seed,
                                 const Py<Maybe<Index>>& batch) {
  GenerateOptions options{.max_tokens = call(max_tokens),
                          .temperature = call(temperature),
                          .top_k = call(top_k),
                          .top_p = call(top_p),
                          .min_p = call(min_p),
                          .repeat_penalty = call(repeat_penalty),
                          .repeat_window = call(repeat_window),
                          .system = call(system),
                          .parse_special = call(parse_special),
                          .batch = call(batch)};
  if (const Maybe<Seed> given = call(seed)) options.seed = given->value;
  if (is_list(stop.object)) {
    options.stop = call.parse<std::vector<std::string>>(stop.object);
  } else if (!stop.object.is_none()) {
    options.stop = {call.parse<std::string>(stop.object)};
  }
  if (const Maybe<Variables> given = call(variables))
    options.variables.insert(given->begin(), given->end());
  return options;
}

template <class Define>
void with_sampling_keywords(const Define& define) {
  const GenerateOptions defaults;
  define("max_tokens"_a = defaults.max_tokens, "temperature"_a = defaults.temperature,
         "top_k"_a = defaults.top_k, "top_p"_a = defaults.top_p, "min_p"_a = defaults.min_p,
         "repeat_penalty"_a = defaults.repeat_penalty, "repeat_window"_a = defaults.repeat_window,
         "stop"_a = nb::none(), "system"_a = nb::none(), "variables"_a = nb::none(),
         "parse_special"_a = defaults.parse_special, "seed"_a = nb::none(), "batch"_a = nb::none());
}

Py<Generation> to_record(const Generation& result) {
  return {from_package("_records", "Generation")(
      result.text, result.tokens, result.prompt_tokens, name(result.stop_reason),
      result.prompt_tokens_per_second, result.generate_tokens_per_second, result.reused_tokens)};
}

template <class... Keywords>
auto generate_with(GenerateOptions (*parse)(Call&, const Keywords&...)) {
  return [parse](OwnSession& self, const Py<Prompt>& prompt, const Py<TokenCallback>& on_token,
                 const Py<bool>& raw, const Keywords&... keywords,
                 const Py<ProgressCallback>& progress) {
    Call call("generate");
    GenerateOptions options = parse(call, keywords...);
    options.raw = call(raw);
    options.progress = listener(call, progress);
    const TokenCallback emit = listener(call, on_token);
    const auto answer = [&](const auto& request) {
      const auto session = self.claim(call);
      return call.run_long([&] { return session->generate(request, emit, options); });
    };
    return to_record(is_list(prompt.object)
                         ? answer(call.parse<std::vector<Message>>(prompt.object))
                         : answer(call.parse<std::string>(prompt.object)));
  };
}

template <class... Keywords>
auto start_chat_with(GenerateOptions (*parse)(Call&, const Keywords&...)) {
  return [parse](OwnChat* self, const Model& model, const Py<Maybe<Index>>& context,
                 const Keywords&... keywords) {
    Call call("Chat");
    new (self) OwnChat(Chat(model, parse(call, keywords...), call(context)));
  };
}

Py<Generation> send(OwnChat& self, const Py<std::string>& text, const Py<TokenCallback>& on_token,
                    const Py<ProgressCallback>& progress) {
  Call call("send");
  const std::string message = call(text);
  const TokenCallback emit = listener(call, on_token);
  const ProgressCallback report = listener(call, progress);
  const auto chat = self.claim(call);
  return to_record(call.run_long([&] { return chat->send(message, emit, report); }));
}

Py<Messages> remembered(OwnChat& self) {
  const auto chat = self.claim(Call("messages"));
  nb::list messages;
  for (const Message& message : chat->messages()) {
    const nb::dict entry;
    entry["role"] = message.role;
    entry["content"] = message.content;
    messages.append(entry);
  }
  return {messages};
}

void bind_chat(Binder& bind) {
  nb::class_<OwnChat> chat(
      bind.module, "Chat",
      "A conversation with a model, which reuses its KV cache. For one thread at a time.",
      nb::is_final());
  with_sampling_keywords([&](const auto&... keywords) {
    chat.def("__init__", start_chat_with(sampling_options),
             "`context` lowers the model's limit on tokens. The other keywords are those of "
             "`Session.generate`, and hold for every answer.",
             "model"_a, nb::kw_only(), "context"_a = nb::none(), keywords...);
  });
  chat.def("send", send,
           "Answers `text`, and remembers both.\n\nWhen the context is full, the oldest turns are "
           "forgotten. On an error, the conversation stays as it was.",
           "text"_a, "on_token"_a = nb::none(), nb::kw_only(), "progress"_a = nb::none())
      .def(
          "clear", [](OwnChat& self) { self.claim(Call("clear"))->clear(); },
          "Starts again, with the same system prompt.")
      .def_prop_ro("messages", remembered,
                   "The turns that are remembered, without the system prompt.")
      .def_prop_ro(
          "forgotten_turns",
          [](OwnChat& self) { return self.claim(Call("forgotten_turns"))->forgotten_turns(); },
          "How many turns have been forgotten to make room, since the start or `clear`.")
      .def_prop_ro(
          "context", [](OwnChat& self) { return self.claim(Call("context"))->context(); },
          "The limit on tokens.");
}

}  // namespace

void bind_models(Binder& bind) {
  const auto batch = "batch"_a = nb::none();
  const auto progress = "progress"_a = nb::none();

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
      "source"_a, nb::kw_only(), progress);

  nb::class_<Model>(bind.module, "Model",
                    "A language model's weights. Immutable, so threads may share one.",
                    nb::is_final())
      .def_static(
          "load", load_model,
          "Opens a Hugging Face folder, a hub name or a GGUF file.\n\nWithout `format` the "
          "weights stay as stored. `activations` are int8 by default where that is "
          "faster. `adapter` is a folder in PEFT's layout. `kv` is the dtype of the KV cache.",
          "source"_a, "format"_a = nb::none(), "activations"_a = nb::none(), "device"_a = "cpu",
          "adapter"_a = nb::none(), "kv"_a = "f16", nb::kw_only(), progress)
      .def_prop_ro("info", describe, "The architecture and its sizes.")
      .def_prop_ro(
          "tokenizer", [](const Model& self) { return self.tokenizer(); },
          "The tokenizer that came with the model.")
      .def("logits", logits,
           "The float32 logits [len(ids), vocabulary] that follow each prefix of `ids`.\n\n`batch` "
           "is the number of tokens in a forward pass, and on the CPU changes no bit. The "
           "result is on the CPU, whatever the model's device.",
           "ids"_a, batch, nb::kw_only(), progress);

  nb::class_<OwnSession> session(
      bind.module, "Session",
      "One sequence being run through a model, with its KV cache. For one thread at a time.",
      nb::is_final());
  session.def(
      "__init__",
      [](OwnSession* self, const Model& model) { new (self) OwnSession(Session(model)); },
      "model"_a);
  with_sampling_keywords([&](const auto&... keywords) {
    session.def(
        "generate", generate_with(sampling_options),
        "Answers a prompt or a list of messages; with `raw`, continues the text as it "
        "is.\n\n`on_token` receives the text as it grows, and stops generation by returning "
        "False. Temperature 0 always takes the likeliest token. The text ends before the first "
        "of the `stop` strings. `repeat_penalty` applies to the last `repeat_window` tokens, or "
        "with 0 to all. `variables` go to the chat template.",
        "prompt"_a, "on_token"_a = nb::none(), nb::kw_only(), "raw"_a = false, keywords...,
        progress);
  });
  session
      .def("feed", feed, "Appends `ids` to the sequence, and returns the logits of the next token.",
           "ids"_a, batch, nb::kw_only(), progress)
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
  bind_chat(bind);
}

}  // namespace nybble::python
