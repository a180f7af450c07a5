#pragma once

#include <memory>
#include <optional>
#include <string>

#include "standard_input.h"

namespace nybble::cli {

/// Reads lines from a terminal, with editing and history. It draws on standard error.
class LineEditor {
 public:
  /// Null without libedit, a UTF-8 locale, or a terminal on both standard input and error.
  static std::unique_ptr<LineEditor> open(StandardInput& input);

  LineEditor() = default;
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  virtual ~LineEditor() = default;

  /// Nothing at the end of input. A paste may put several lines into one.
  virtual std::optional<std::string> read(const std::string& prompt) = 0;
};

}  // namespace nybble::cli
