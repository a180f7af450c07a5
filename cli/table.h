#pragma once

#include <string>
#include <vector>

namespace nybble::cli {

using Table = std::vector<std::vector<std::string>>;

/// Prints to standard output. The first `text_columns` are aligned left, and the rest right.
void print_table(const Table& rows, std::size_t text_columns);

}  // namespace nybble::cli
