#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "line_editor.h"
#include "standard_input.h"

namespace nybble::cli {

struct TypedMessage {
  std::string text;
  std::int64_t line = 0;   ///< Where it begins in the input, from 1.
  bool is_quoted = false;  ///< Whether it stood between triple quotes.
  std::string fault;       ///< Why it is not whole, if it is not.
};

/// Reads the user's side of a chat from a terminal or a pipe. A message is a line, or the lines
/// between two triple quotes.
class MessageReader {
 public:
  MessageReader();

  bool is_terminal() const { return is_terminal_; }

  /// Nothing at the end of input. Passes over blank lines, and on a terminal over what Ctrl-C ends.
  std::optional<TypedMessage> next();

 private:
  std::optional<TypedMessage> read_message();
  std::optional<std::string> read_line(const std::string& prompt, TypedMessage& message);

  bool is_terminal_;
  StandardInput input_;
  std::unique_ptr<LineEditor> editor_;
  std::int64_t lines_ = 0;
};

}  // namespace nybble::cli
