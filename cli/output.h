#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace nybble::cli {

/// Prints `object` to standard output, on one line and with every control character escaped.
void print_json(const nlohmann::ordered_json& object);

/// Prints an error to standard error, and if `json` also as an object to standard output.
void report_error(std::string_view type, std::string_view text, bool json);

/// `value` with a fixed number of decimals.
std::string fixed(double value, int decimals);

/// A byte count in megabytes, such as "143 MB".
std::string megabytes(double bytes);

}  // namespace nybble::cli
