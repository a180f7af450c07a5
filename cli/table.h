#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nybble::cli {

using Table = std::vector<std::vector<std::string>>;

/// Prints to standard output. The first `text_columns` are aligned left, and the rest right.
void print_table(const Table& rows, std::size_t text_columns);

/// `text` as one line of valid UTF-8, with its control characters escaped.
std::string displayable(std::string_view text);

inline bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

}  // namespace nybble::cli
