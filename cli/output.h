#pragma once

#include <exception>
#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace nybble::cli {

/// Prints `object` to standard output, on one line and with every control character escaped.
void print_json(const nlohmann::ordered_json& object);

/// `text` with U+FFFD for whatever is not UTF-8.
std::string as_utf8(std::string_view text);

/// `text` as UTF-8 with its control characters spelled out, so that it cannot command a terminal.
/// Line feeds and tabs stay, and carriage returns go.
std::string printable(std::string_view text);

/// The name of the error's class, such as "FormatError".
std::string_view error_type(const std::exception& error);

/// Prints an error to standard error, and if `json` also as an object to standard output.
void report_error(std::string_view type, std::string_view text, bool json);

/// `value` with a fixed number of decimals.
std::string fixed(double value, int decimals);

/// A byte count in megabytes, such as "143 MB".
std::string megabytes(double bytes);

}  // namespace nybble::cli
