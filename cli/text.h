#pragma once

#include <string>
#include <string_view>
#include <vector>

// Reading what people type, and making text safe to show them.
namespace nybble::cli {

/// `text` without the ASCII white space around it.
std::string_view trimmed(std::string_view text);

/// `text` with its ASCII letters in lower case, whatever the locale.
std::string lowered(std::string text);

/// What stands between the commas of `list`, trimmed. Blank entries are left out.
std::vector<std::string> comma_separated(const std::string& list);

inline bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

/// `text` with U+FFFD for whatever is not UTF-8.
std::string as_utf8(std::string_view text);

/// UTF-8 `text` with each control character but those in `kept` as `prefix` and two hex digits.
std::string escape_controls(std::string_view text, std::string_view prefix, std::string_view kept);

/// `text` as UTF-8 with its control characters spelled out, so that it cannot command a terminal.
/// Line feeds and tabs stay, and carriage returns go.
std::string printable(std::string_view text);

/// As `printable`, but on one line: every control character is spelled out.
std::string displayable(std::string_view text);

}  // namespace nybble::cli
