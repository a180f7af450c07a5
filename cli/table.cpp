#include "table.h"

#include <algorithm>
#include <iostream>

#include "text.h"

namespace nybble::cli {
namespace {

std::size_t characters_in(std::string_view text) {
  return std::ranges::count_if(text, starts_character);
}

}  // namespace

void print_table(const Table& rows, std::size_t text_columns) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], characters_in(row[i]));
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - characters_in(row[i]), ' ');
      line += (i < text_columns ? row[i] + padding : padding + row[i]) + "  ";
    }
    std::cout << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  }
}

}  // namespace nybble::cli
