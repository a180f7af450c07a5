#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "text/jinja/value.h"

// Python's string operations, which the lexer, methods and filters share.

namespace nybble::text::jinja {

/// Python's `isspace`, which adds four separators to Unicode's white space.
bool is_python_space(std::string_view character);

enum class Side : std::uint8_t { kLeft, kRight, kBoth };

/// Removes any of `characters`, or white space if that is none.
std::string_view strip(std::string_view text, Side side, const Value& characters = None{});

/// `text.find(part)`, which can take quadratic time, charged as it goes.
std::size_t find_part(std::string_view text, std::string_view part);

/// Cuts at `separator`, or at runs of white space if that is none. A negative limit means none.
Items split(std::string_view text, const Value& separator, std::int64_t limit);
Items split_from_right(std::string_view text, const Value& separator, std::int64_t limit);
Items split_lines(std::string_view text);

/// A negative limit means none.
std::string replace(std::string_view text, std::string_view old, std::string_view replacement,
                    std::int64_t limit);

/// `parts` are strings.
std::string join(const Items& parts, std::string_view separator);

std::string repeat(std::string_view text, std::int64_t count);
std::string capitalize(std::string_view text);
std::string escape_html(std::string_view text);

/// The finite decimal number that is the whole of `text`, whatever the locale.
std::optional<double> parse_float(std::string_view text);
std::optional<std::int64_t> parse_integer(std::string_view text, int base = 10);

}  // namespace nybble::text::jinja
