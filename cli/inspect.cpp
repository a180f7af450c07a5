#include <algorithm>
#include <iostream>
#include <limits>
#include <map>
#include <sstream>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "nybble/io.h"
#include "output.h"
#include "table.h"
#include "text.h"

namespace nybble::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMaxValueCharacters = 80;

struct Total {
  std::int64_t tensors = 0;
  std::int64_t values = 0;
  std::int64_t bytes = 0;

  void add(const TensorInfo& tensor) {
    std::int64_t count = 1;
    for (const std::int64_t size : tensor.shape) count *= size;
    ++tensors;
    // Only a type of unknown size can claim more values than an int64 counts.
    values += std::min(count, std::numeric_limits<std::int64_t>::max() - values);
    bytes += tensor.bytes;
  }
  double bits() const { return 8 * static_cast<double>(bytes) / static_cast<double>(values); }
  std::string bits_text() const { return values == 0 ? "-" : fixed(bits(), 2); }
  Json bits_json() const { return values == 0 ? Json() : Json(bits()); }
};

Total total_of(std::span<const TensorInfo> tensors) {
  Total total;
  for (const TensorInfo& tensor : tensors) total.add(tensor);
  return total;
}

Json as_json(const FileInfo& file) {
  Json rows = Json::array();
  for (const TensorInfo& tensor : file.tensors) {
    rows.push_back({{"name", tensor.name},
                    {"shape", std::vector(tensor.shape.begin(), tensor.shape.end())},
                    {"type", tensor.type},
                    {"dtype", tensor.dtype ? Json(name(*tensor.dtype)) : Json()},
                    {"format", tensor.format ? Json(tensor.format->name()) : Json()},
                    {"bytes", tensor.bytes},
                    {"bits_per_weight", total_of({&tensor, 1}).bits_json()}});
  }
  const Total total = total_of(file.tensors);
  return {{"tensors", rows},
          {"weights", total.values},
          {"bytes", total.bytes},
          {"bits_per_weight", total.bits_json()},
          {"metadata", file.metadata}};
}

std::string shortened(std::string_view value) {
  std::size_t end = 0;
  for (std::size_t characters = 0; end < value.size(); ++end) {
    if (starts_character(value[end]) && ++characters > kMaxValueCharacters) break;
  }
  const std::string shown = displayable(value.substr(0, end));
  return end == value.size() ? shown : shown + "... (" + std::to_string(value.size()) + " bytes)";
}

std::string type_text(const TensorInfo& tensor) {
  return tensor.dtype ? tensor.type : displayable(tensor.type) + " (cannot be loaded)";
}

void print_tensors(const std::vector<TensorInfo>& tensors) {
  Table rows{{"name", "shape", "type", "bytes", "bits"}};
  for (const TensorInfo& tensor : tensors) {
    std::ostringstream shape;
    shape << tensor.shape;
    rows.push_back({displayable(tensor.name), shape.str(), type_text(tensor),
                    std::to_string(tensor.bytes), total_of({&tensor, 1}).bits_text()});
  }
  print_table(rows, 3);
}

void print_totals(const std::vector<TensorInfo>& tensors) {
  std::map<std::string, Total> by_type;
  for (const TensorInfo& tensor : tensors) by_type[type_text(tensor)].add(tensor);
  Table rows{{"type", "tensors", "weights", "bytes", "bits"}};
  const auto add_row = [&](const std::string& label, const Total& total) {
    rows.push_back({label, std::to_string(total.tensors), std::to_string(total.values),
                    std::to_string(total.bytes), total.bits_text()});
  };
  for (const auto& [type, total] : by_type) add_row(type, total);
  add_row("total", total_of(tensors));
  print_table(rows, 1);
}

void print_metadata(const Metadata& metadata) {
  Table rows{{"metadata", ""}};
  for (const auto& [key, value] : metadata) rows.push_back({shortened(key), shortened(value)});
  print_table(rows, 2);
}

}  // namespace

void inspect_file(const std::string& path, bool json) {
  const FileInfo file = inspect(path);
  if (json) {
    print_json(as_json(file));
    return;
  }
  print_tensors(file.tensors);
  std::cout << '\n';
  print_totals(file.tensors);
  if (file.metadata.empty()) return;
  std::cout << '\n';
  print_metadata(file.metadata);
}

}  // namespace nybble::cli
