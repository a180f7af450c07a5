#include "text/chat_template.h"

#include <algorithm>
#include <utility>

#include "core/message.h"
#include "nybble/error.h"
#include "text/jinja/render.h"
#include "text/unicode.h"

namespace nybble::text {
namespace {

// transformers acts on these itself, and a template would ignore them.
constexpr std::string_view kForeignOptions[] = {
    "chat_template", "continue_final_message", "padding",  "return_assistant_tokens_mask",
    "return_dict",   "return_tensors",         "tokenize", "truncation"};

jinja::Value to_value(const std::string& text, std::string_view what, const Disguise& hide) {
  if (!is_utf8(text)) throw ValueError(message("apply_chat_template: ", what, " is not UTF-8"));
  return hide ? hide(text) : text;
}

jinja::Value to_value(const std::vector<Message>& messages, const Disguise& hide) {
  jinja::Items turns;
  for (const Message& turn : messages) {
    const std::string what = message("message ", turns.size());
    turns.push_back(jinja::Value::dict({{"role", to_value(turn.role, what, hide)},
                                        {"content", to_value(turn.content, what, hide)}}));
  }
  return jinja::Value::list(std::move(turns));
}

jinja::Value variable(const std::string& name, const TemplateValue& value, const Disguise& hide) {
  if (name == "messages" || name == "add_generation_prompt") {
    throw ValueError(message("apply_chat_template: '", name,
                             "' cannot be given as a variable; it has its own argument"));
  }
  if (std::ranges::count(kForeignOptions, name) > 0 && value != TemplateValue(false)) {
    throw ValueError(message("apply_chat_template: '", name, "' is an option of transformers, ",
                             "which is not supported; expected a variable of the template"));
  }
  if (const bool* flag = std::get_if<bool>(&value)) return *flag;
  if (const std::int64_t* number = std::get_if<std::int64_t>(&value)) return *number;
  return to_value(std::get<std::string>(value), message("the variable '", name, "'"), hide);
}

}  // namespace

std::string render_chat(const ChatTemplate& chat, const std::vector<Message>& messages,
                        const ChatTemplateOptions& options, const Disguise& hide) {
  if (chat.source.empty()) {
    throw FormatError(message(chat.origin, ": the model has no chat template; give it plain text"));
  }
  try {
    jinja::Variables variables(chat.special_tokens.begin(), chat.special_tokens.end());
    variables["messages"] = to_value(messages, hide);
    variables["add_generation_prompt"] = options.add_generation_prompt;
    variables["tools"] = variables["documents"] = jinja::None{};
    for (const auto& [name, value] : options.variables) {
      variables[name] = variable(name, value, hide);
    }
    return jinja::render(chat.source, std::move(variables));
  } catch (const FormatError& error) {
    throw FormatError(message(chat.origin, ": chat template: ", abridged(error.what())));
  }
}

}  // namespace nybble::text
