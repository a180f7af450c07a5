#include "backends/webgpu/preprocess.h"

#include <algorithm>
#include <set>

#include "backends/webgpu/shader_files.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble::webgpu {
namespace {

constexpr std::string_view kInclude = "#include \"";

// Removes and returns what comes before the next `separator`.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

void fill_in(std::string& text, std::string_view placeholder, std::string_view value) {
  for (auto at = text.find(placeholder); at != std::string::npos; at = text.find(placeholder, at)) {
    const bool is_handed_on = text[at + placeholder.size()] == '=';
    if (!is_handed_on) text.replace(at, placeholder.size(), value);
    at += is_handed_on ? placeholder.size() : value.size();
  }
}

std::string instantiate(std::string_view line) {
  line.remove_prefix(kInclude.size());
  const std::string_view name = take_until(line, '"');
  const std::span<const ShaderFile> files = shader_files();
  const auto file = std::ranges::find(files, name, &ShaderFile::name);
  if (file == files.end()) throw DeviceError(message("webgpu: there is no shader ", name));
  std::string text(file->text);
  while (!line.empty()) {
    std::string_view value = take_until(line, ' ');
    const std::string_view placeholder = take_until(value, '=');
    if (!placeholder.empty()) fill_in(text, placeholder, value);
  }
  return text;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the shaders include each other.
void expand(std::string_view source, std::set<std::string>& seen, std::string& result) {
  while (!source.empty()) {
    const std::string_view line = take_until(source, '\n');
    if (!line.starts_with(kInclude)) {
      result.append(line).push_back('\n');
    } else if (seen.emplace(line).second) {
      expand(instantiate(line), seen, result);
    }
  }
}

}  // namespace

std::string preprocess(std::string_view source) {
  std::set<std::string> seen;
  std::string result;
  expand(source, seen, result);
  return result;
}

}  // namespace nybble::webgpu
