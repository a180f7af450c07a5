#include "table.h"

#include <algorithm>
#include <iostream>

#include "output.h"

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

std::string displayable(std::string_view text) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string shown;
  for (const unsigned char byte : as_utf8(text)) {
    const bool ends_c1_control = shown.ends_with('\xC2') && byte < 0xA0;
    if (ends_c1_control) shown.pop_back();
    if (byte == '\n') {
      shown += "\\n";
    } else if (byte < ' ' || byte == 0x7F || ends_c1_control) {
      shown += {'\\', 'x', kHex[byte / 16], kHex[byte % 16]};
    } else {
      shown += static_cast<char>(byte);
    }
  }
  return shown;
}

}  // namespace nybble::cli
