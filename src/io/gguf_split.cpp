#include "io/gguf_split.h"

#include <charconv>
#include <iomanip>
#include <map>

#include "core/ascii.h"
#include "io/file_error.h"
#include "io/file_type.h"
#include "io/shard_index.h"

namespace nybble {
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

std::optional<std::filesystem::path> find_gguf_model(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  std::error_code error;
  const auto has = [&](std::string_view name) { return fs::exists(folder / name, error); };
  if (has(kWeightsFile) || has(kShardIndexFile)) return std::nullopt;

  std::map<std::string, fs::path> models;  // By the name of the first part.
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    // macOS leaves a hidden file beside each one that it copies.
    if (name.starts_with('.') || file_type_of(name) != FileType::kGguf) continue;
    models.emplace(gguf_parts(name).front(), entry->path());
  }
  if (models.empty()) return std::nullopt;
  if (models.size() > 1) {
    reject_file(folder, "holds ", models.size(), " GGUF models; name one of ",
                join_names(models, [](const auto& model) { return printable(model.first); }));
  }
  return models.begin()->second;
}

}  // namespace nybble
