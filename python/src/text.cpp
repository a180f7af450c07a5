// Tokenizers.

#include "binder.h"

namespace nybble::python {
namespace {

ChatTemplateOptions chat_options(Call& call, const Py<bool>& add_prompt,
                                 const nb::kwargs& variables) {
  const auto given = call.parse<Variables>(variables);
  return {.add_generation_prompt = call(add_prompt), .variables = {given.begin(), given.end()}};
}

}  // namespace

void bind_text(Binder& bind) {
  using Messages = std::vector<Message>;
  const auto add_generation_prompt = "add_generation_prompt"_a = true;
  const auto skip_special = "skip_special"_a = false;
  const auto parse_special = "parse_special"_a = true;
  const auto continuation = "continuation"_a = false;

  nb::class_<Tokenizer>(bind.module, "Tokenizer",
                        "Turns text into token ids and back. Threads may share one.",
                        nb::is_final())
      .def_static(
          "load", adapt("load", Tokenizer::load),
          "Reads a Hugging Face folder, a tokenizer.json, a tokenizer.model or a GGUF file.",
          "path"_a)
      .def(
          "encode",
          [](const Tokenizer& self, const Py<std::string>& text, const Py<bool>& add_special,
             const Py<bool>& parse) {
            Call call("encode");
            const std::string plain = call(text);
            const EncodeOptions options{call(add_special), call(parse)};
            return call.run([&] { return self.encode(plain, options); });
          },
          "The ids of `text`. `add_special` adds those that the model expects around it. Without "
          "`parse_special`, the spelling of a special token is plain text.",
          "text"_a, "add_special"_a = false, nb::kw_only(), parse_special)
      .def(
          "decode",
          [](const Tokenizer& self, const Py<std::vector<Token>>& ids, const Py<bool>& skip,
             const Py<bool>& continues) {
            Call call("decode");
            return self.decode(call(ids), {call(skip), call(continues)});
          },
          "The text of `ids`. Bytes that are not UTF-8 become U+FFFD. A `continuation` keeps the "
          "space that SentencePiece drops at the start of a text.",
          "ids"_a, skip_special, nb::kw_only(), continuation)
      .def(
          "apply_chat_template",
          [](const Tokenizer& self, const Py<Messages>& messages, const Py<bool>& add_prompt,
             const nb::kwargs& variables) {
            Call call("apply_chat_template");
            return self.apply_chat_template(call(messages),
                                            chat_options(call, add_prompt, variables));
          },
          "The conversation as the text that the model was trained on. Each message has a 'role' "
          "and a 'content'. Other keywords, such as `enable_thinking`, are variables of the "
          "template.",
          "messages"_a, add_generation_prompt, "variables"_a)
      .def(
          "encode_chat",
          [](const Tokenizer& self, const Py<Messages>& messages, const Py<bool>& add_prompt,
             const Py<bool>& parse, const nb::kwargs& variables) {
            Call call("encode_chat");
            const Messages turns = call(messages);
            ChatTemplateOptions options = chat_options(call, add_prompt, variables);
            options.parse_special = call(parse);
            return call.run([&] { return self.encode_chat(turns, options); });
          },
          "The ids of the text that `apply_chat_template` gives. Without `parse_special`, the "
          "spelling of a special token in a message is plain text.",
          "messages"_a, add_generation_prompt, nb::kw_only(), parse_special, "variables"_a)
      .def_prop_ro("has_chat_template", &Tokenizer::has_chat_template,
                   "Whether `apply_chat_template` can work.")
      .def_prop_ro("vocabulary_size", &Tokenizer::vocabulary_size, "One more than the largest id.")
      .def_prop_ro("end_tokens", &Tokenizer::end_tokens, "The ids that end a text or a turn.");

  nb::class_<TextStream>(
      bind.module, "TextStream",
      "Decodes tokens as they come, holding back the bytes of an unfinished character.",
      nb::is_final())
      .def(
          "__init__",
          [](TextStream* self, const Tokenizer& tokenizer, const Py<bool>& skip,
             const Py<bool>& continues) {
            Call call("TextStream");
            new (self) TextStream(tokenizer, {call(skip), call(continues)});
          },
          "tokenizer"_a, skip_special, nb::kw_only(), continuation)
      .def(
          "push", [](TextStream& self, const Py<Token>& id) { return self.push(Call("push")(id)); },
          "The whole characters that `id` completes.", "id"_a)
      .def("finish", &TextStream::finish, "Whatever is still held back, as U+FFFD.");
}

}  // namespace nybble::python
