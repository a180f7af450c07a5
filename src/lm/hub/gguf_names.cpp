#include "lm/hub/gguf_names.h"

#include <algorithm>
#include <charconv>
#include <iomanip>

#include "core/ascii.h"
#include "io/file_error.h"
#include "lm/hub/names.h"

namespace nybble::hub {
namespace {

constexpr int kDigits = 5;

// The number that `digits` spell, or 0.
int number_in(std::string_view digits) {
  int number = 0;
  const char* end = digits.data() + digits.size();
  return std::from_chars(digits.data(), end, number).ptr == end ? number : 0;
}

}  // namespace

std::vector<std::string> gguf_parts(const std::string& file) {
  constexpr std::string_view kExample = "00001-of-00003.gguf";
  if (file.size() < kExample.size()) return {file};
  const std::string start = file.substr(0, file.size() - kExample.size());
  const std::string end = file.substr(start.size() + kDigits);
  const int part = number_in(file.substr(start.size(), kDigits));
  const int count = end.starts_with("-of-") ? number_in(end.substr(4, kDigits)) : 0;
  if (part < 1 || part > count) return {file};

  std::vector<std::string> parts;
  parts.reserve(count);
  for (int i = 1; i <= count; ++i) {
    parts.push_back(message(start, std::setfill('0'), std::setw(kDigits), std::to_string(i), end));
  }
  return parts;
}

std::vector<std::string> gguf_models(const std::vector<std::string>& files) {
  std::vector<std::string> models;
  for (const std::string& file : files) {
    if (is_gguf_path(file) && !has_tag(file, "mmproj") && gguf_parts(file).front() == file) {
      models.push_back(file);
    }
  }
  return models;
}

bool has_tag(std::string_view file, std::string_view tag) {
  const std::string name = "-" + to_lower(file.substr(file.rfind('/') + 1));
  for (const char before : {'-', '.', '_'}) {
    for (const char after : {'-', '.'}) {
      if (name.find(before + to_lower(tag) + after) != std::string::npos) return true;
    }
  }
  return false;
}

std::string how_to_choose(std::string_view model, const std::vector<std::string>& choices) {
  std::string text = message(join_names(choices, printable), ". Choose one by its name, as in ",
                             model, "/", printable(choices.front()));
  for (const std::string_view tag : {"Q4_K_M", "Q8_0"}) {
    const auto is_tagged = [&](const std::string& file) { return has_tag(file, tag); };
    if (std::ranges::count_if(choices, is_tagged) == 1) {
      return message(text, ", or by its type, as in ", model, ":", tag);
    }
  }
  return text;
}

}  // namespace nybble::hub
