#include "nybble/chat.h"

#include <algorithm>
#include <cctype>
#include <iostream>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "interrupt.h"
#include "message_reader.h"
#include "output.h"
#include "progress_bar.h"
#include "text.h"

namespace nybble::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kHelp = R"(/clear   Forget the conversation, but not the system prompt
/exit    End the chat, as Ctrl-D does
/help    Show this
"""      Begin and end a message of several lines
Ctrl-C   Stop an answer
)";

// The name of the command that `message` is, such as "/help". A path is not one.
std::optional<std::string> command_in(const TypedMessage& message) {
  const std::string word(trimmed(message.text));
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
  if (message.is_quoted || !word.starts_with('/') ||
      !std::all_of(word.begin() + 1, word.end(), is_letter)) {
    return std::nullopt;
  }
  return lowered(word);
}

void note(const std::string& text) { std::cerr << '[' << printable(text) << "]\n"; }

class Conversation {
 public:
  Conversation(Chat chat, bool json) : chat_(std::move(chat)), json_(json) {}

  void run() {
    if (reader_.is_terminal()) std::cerr << "Type a message, or /help. Ctrl-D ends the chat.\n";
    while (const std::optional<TypedMessage> message = reader_.next()) {
      const std::optional<std::string> command = command_in(*message);
      if (command == "/exit" || command == "/quit") break;
      if (!message->fault.empty()) {
        skip(*message, message->fault);
      } else if (command == "/clear") {
        chat_.clear();
        note("cleared");
      } else if (command == "/help") {
        std::cerr << kHelp;
      } else if (command) {
        skip(*message, "there is no command " + *command + "; see /help");
      } else {
        try_to_answer(*message);
      }
    }
    if (json_) print_json({{"turns", turns_}, {"skipped", skipped_}});
  }

 private:
  void skip(const TypedMessage& message, const std::string& why) {
    note((reader_.is_terminal() ? "not sent" : "skipped line " + std::to_string(message.line)) +
         ": " + why);
    if (json_) skipped_.push_back({{"line", message.line}, {"message", why}});
  }

  void try_to_answer(const TypedMessage& message) {
    bool was_accepted = false;
    try {
      answer(message.text, was_accepted);
    } catch (const Cancelled&) {
      std::cerr << '\n';
      skip(message, "stopped while it was being read");
    } catch (const ShapeError& error) {
      skip(message, error.what());
    } catch (const ValueError& error) {
      if (was_accepted) throw;  // Then the fault is the model's.
      skip(message, error.what());
    }
  }

  void answer(const std::string& text, bool& was_accepted) {
    // With piped input, Ctrl-C ends the program, as it does any other.
    std::optional<InterruptGuard> guard;
    if (reader_.is_terminal()) guard.emplace();
    ProgressBar bar;
    const auto on_progress = [&](const Progress& progress) {
      was_accepted = true;
      return bar.callback()(progress);
    };
    const bool is_shown = !json_ || reader_.is_terminal();
    std::ostream& out = json_ ? std::cerr : std::cout;
    std::int64_t pieces = 0;
    const auto on_token = [&](std::string_view piece) {
      if (!is_shown) return bar.callback()({"Generating", ++pieces});
      return (out << printable(piece) << std::flush) && !interrupted();
    };

    const std::int64_t forgotten_before = chat_.forgotten_turns();
    const Generation result = chat_.send(text, on_token, on_progress);
    const std::int64_t forgotten = chat_.forgotten_turns() - forgotten_before;
    bar.update({"Generating", 1, 1});
    if (is_shown && !(out << '\n' << std::flush)) throw IoError("cannot write the answer");
    explain(result, forgotten);
    if (reader_.is_terminal()) std::cerr << '\n';
    if (!json_) return;
    turns_.push_back({{"prompt", text},
                      {"text", result.text},
                      {"tokens", result.tokens},
                      {"prompt_tokens", result.prompt_tokens},
                      {"reused_tokens", result.reused_tokens},
                      {"forgotten_turns", forgotten},
                      {"stop_reason", name(result.stop_reason)}});
  }

  void explain(const Generation& result, std::int64_t forgotten) const {
    const std::string context = "the context of " + std::to_string(chat_.context()) + " tokens";
    if (forgotten > 0) {
      note(context + " was full, so the oldest " +
           (forgotten == 1 ? "turn was" : std::to_string(forgotten) + " turns were") +
           " forgotten");
    }
    if (result.stop_reason == StopReason::kCancelled) note("stopped");
    if (result.stop_reason == StopReason::kContextFull) note("stopped: " + context + " is full");
    if (result.stop_reason == StopReason::kMaxTokens)
      note("stopped at --max-tokens " + std::to_string(result.tokens.size()));
  }

  Chat chat_;
  bool json_;
  MessageReader reader_;
  Json turns_ = Json::array();
  Json skipped_ = Json::array();
};

}  // namespace

void chat(const ModelArguments& model_arguments, const ChatArguments& arguments, bool json) {
  GenerateOptions options = arguments.sampling.resolve(model_arguments);
  // Ctrl-C is noticed between passes, and a CPU gains little from longer ones.
  if (!options.batch && Device(model_arguments.device) == Device()) options.batch = 128;
  Conversation(Chat(load_model(model_arguments), options, arguments.context), json).run();
}

}  // namespace nybble::cli
