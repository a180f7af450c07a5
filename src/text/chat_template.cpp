#include "text/chat_template.h"

#include <utility>

#include "core/message.h"
#include "nybble/error.h"
#include "text/jinja/render.h"
#include "text/unicode.h"

namespace nybble::text {
namespace {

jinja::Value to_value(const std::vector<Message>& messages) {
  jinja::Items turns;
  for (const Message& turn : messages) {
    if (!is_utf8(turn.role) || !is_utf8(turn.content)) {
      throw ValueError(message("apply_chat_template: message ", turns.size(), " is not UTF-8"));
    }
    turns.push_back(jinja::Value::dict({{"role", turn.role}, {"content", turn.content}}));
  }
  return jinja::Value::list(std::move(turns));
}

}  // namespace

std::string render_chat(const ChatTemplate& chat, const std::vector<Message>& messages,
                        const ChatOptions& options) {
  if (chat.source.empty()) {
    throw FormatError(message(chat.origin, ": the model has no chat template; give it plain text"));
  }
  try {
    jinja::Variables variables(chat.special_tokens.begin(), chat.special_tokens.end());
    variables["messages"] = to_value(messages);
    variables["add_generation_prompt"] = options.add_generation_prompt;
    variables["tools"] = variables["documents"] = jinja::None{};
    return jinja::render(chat.source, std::move(variables));
  } catch (const FormatError& error) {
    throw FormatError(message(chat.origin, ": chat template: ", error.what()));
  }
}

}  // namespace nybble::text
