#include "message_reader.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>

#include "interrupt.h"
#include "text.h"

namespace nybble::cli {
namespace {

constexpr std::string_view kQuotes = R"(""")";

// While no editor is reading, the system drops whatever a line has beyond this.
#ifdef __linux__
constexpr int kTerminalLine = 4095;
#else
constexpr int kTerminalLine = 1023;
#endif

int bytes_typed_ahead() {
  int count = 0;
  ioctl(STDIN_FILENO, FIONREAD, &count);  // NOLINT(cppcoreguidelines-pro-type-vararg)
  return count;
}

}  // namespace

MessageReader::MessageReader()
    : is_terminal_(isatty(STDIN_FILENO) != 0), editor_(LineEditor::open(input_)) {}

std::optional<TypedMessage> MessageReader::next() {
  while (true) {
    std::optional<InterruptGuard> guard;
    if (is_terminal_) guard.emplace();
    std::optional<TypedMessage> message = read_message();
    if (interrupted()) {
      input_.discard();
      guard.reset();
      std::cerr << "\n(Ctrl-D or /exit ends the chat)\n";
    } else if (!message || !trimmed(message->text).empty()) {
      if (!message && is_terminal_) std::cerr << '\n';
      return message;
    }
  }
}

std::optional<TypedMessage> MessageReader::read_message() {
  TypedMessage message{.line = lines_ + 1};
  std::optional<std::string> line = read_line("> ", message);
  if (!line) return std::nullopt;
  message.is_quoted = line->starts_with(kQuotes);
  if (!message.is_quoted) {
    message.text = *line;
  } else {
    // The end of input closes the quotes too.
    for (line->erase(0, kQuotes.size()); line; line = read_line(". ", message)) {
      const bool is_last = trimmed(*line).ends_with(kQuotes);
      if (is_last) line->erase(line->rfind(kQuotes));
      if (message.text.size() <= kLongestInput) message.text += *line + '\n';
      if (is_last) break;
    }
    message.text.erase(0, message.text.find_first_not_of('\n'));
    message.text.erase(message.text.find_last_not_of('\n') + 1);
  }
  if (message.text.size() >= kLongestInput) {
    message.fault = "a message must be shorter than " + std::to_string(kLongestInput) + " bytes";
  }
  return message;
}

std::optional<std::string> MessageReader::read_line(const std::string& prompt,
                                                    TypedMessage& message) {
  ++lines_;
  const bool is_limited = is_terminal_ && (!editor_ || bytes_typed_ahead() >= kTerminalLine);
  if (is_terminal_ && !editor_) std::cerr << prompt;
  std::optional<std::string> line = editor_ ? editor_->read(prompt) : input_.line();
  if (line && is_limited && std::ssize(*line) >= kTerminalLine) {
    message.fault = "the terminal has cut this line at " + std::to_string(kTerminalLine) +
                    (editor_ ? " bytes; paste it once the prompt shows" : " bytes; pipe it in");
  }
  return line;
}

}  // namespace nybble::cli
