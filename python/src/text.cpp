// Tokenizers.

#include "binder.h"

namespace nybble::python {

void bind_text(Binder& bind) {
  using Messages = std::vector<Message>;
  const auto add_generation_prompt = "add_generation_prompt"_a = true;
  const auto skip_special = "skip_special"_a = false;

  nb::class_<Tokenizer>(bind.module, "Tokenizer",
                        "Turns text into token ids and back. Threads may share one.",
                        nb::is_final())
      .def_static("load", adapt("load", Tokenizer::load),
                  "Reads a Hugging Face folder, a tokenizer.json or a GGUF file.", "path"_a)
      .def(
          "encode",
          [](const Tokenizer& self, const Py<std::string>& text, const Py<bool>& add_special) {
            Call call("encode");
            const std::string plain = call(text);
            const EncodeOptions options{call(add_special)};
            return call.run([&] { return self.encode(plain, options); });
          },
          "The ids of `text`. `add_special` adds those that the model expects around it.", "text"_a,
          "add_special"_a = false)
      .def(
          "decode",
          [](const Tokenizer& self, const Py<std::vector<Token>>& ids, const Py<bool>& skip) {
            Call call("decode");
            return self.decode(call(ids), {call(skip)});
          },
          "The text of `ids`. Bytes that are not UTF-8 become U+FFFD.", "ids"_a, skip_special)
      .def(
          "apply_chat_template",
          [](const Tokenizer& self, const Py<Messages>& messages, const Py<bool>& add_prompt) {
            Call call("apply_chat_template");
            return self.apply_chat_template(call(messages), {call(add_prompt)});
          },
          "The conversation as the text that the model was trained on. Each message has a 'role' "
          "and a 'content'.",
          "messages"_a, add_generation_prompt)
      .def(
          "encode_chat",
          [](const Tokenizer& self, const Py<Messages>& messages, const Py<bool>& add_prompt) {
            Call call("encode_chat");
            const Messages turns = call(messages);
            const ChatOptions options{call(add_prompt)};
            return call.run([&] { return self.encode_chat(turns, options); });
          },
          "The ids of the text that `apply_chat_template` gives.", "messages"_a,
          add_generation_prompt)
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
          [](TextStream* self, const Tokenizer& tokenizer, const Py<bool>& skip) {
            new (self) TextStream(tokenizer, {Call("TextStream")(skip)});
          },
          "tokenizer"_a, skip_special)
      .def(
          "push", [](TextStream& self, const Py<Token>& id) { return self.push(Call("push")(id)); },
          "The whole characters that `id` completes.", "id"_a)
      .def("finish", &TextStream::finish, "Whatever is still held back, as U+FFFD.");
}

}  // namespace nybble::python
